"""One linear model of the whole domain: the voter that carries trends, short streams and many inputs."""

from typing import NamedTuple

import jax.numpy as jnp

from nsim_jax.core.arrays import choose
from nsim_jax.ice import local
from nsim_jax.ice.network import Vote
from nsim_jax.ice.scaling import Sample
from nsim_jax.ice.settings import Settings


class Linear(NamedTuple):
    model: local.Model
    progress: local.Progress


def init(inputs: int) -> Linear:
    return Linear(local.blank(inputs, "linear"), local.no_progress())


def predict(state: Linear, settings: Settings, sample: Sample) -> Vote:
    model, none = state.model, jnp.zeros((), jnp.int32)
    return Vote(local.value(model.anchor, model.coef, sample.x), model.mse, none, none)


def update(state: Linear, settings: Settings, sample: Sample) -> tuple[Linear, Vote]:
    vote = predict(state, settings, sample)
    model = local.learn(state.model, settings, sample, sample.inverse_sd, jnp.ones(()), state.progress)
    progress = local.advance(state.progress, settings, sample, sample.y - vote.value)
    return Linear(choose(sample.learnable, model, state.model), progress), vote
