"""The paper's own rule: prototypes grouped under local models, each solved from its prototypes."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from nsim_jax.core.arrays import choose, ratio
from nsim_jax.ice import fields, local
from nsim_jax.ice.network import Vote
from nsim_jax.ice.scaling import Sample
from nsim_jax.ice.settings import PaperSettings


class PaperNetwork(NamedTuple):
    """A local model lives in the slot of the prototype that began it."""

    fields: fields.Fields
    target: Array
    model_of: Array
    anchor: Array
    coef: Array


def init(inputs: int, degree: str, capacity: int) -> PaperNetwork:
    size = inputs + 1 if degree == "linear" else 2 * inputs + 1
    return PaperNetwork(
        fields=fields.init(inputs, capacity),
        target=jnp.zeros(capacity),
        model_of=jnp.arange(capacity, dtype=jnp.int32),
        anchor=jnp.zeros((capacity, inputs)),
        coef=jnp.zeros((capacity, size)),
    )


def predict(net: PaperNetwork, settings: PaperSettings, sample: Sample) -> Vote:
    slots, size = jnp.arange(len(net.target)), net.fields.size
    remoteness = fields.remoteness(net.fields, sample.x, sample.inverse_sd)
    activation = jnp.where(slots < size, settings.overlap ** (remoteness - remoteness.min()), 0)
    values = local.value(net.anchor, net.coef, sample.x)[net.model_of]
    models = jnp.sum((net.model_of == slots) & (slots < size), dtype=jnp.int32)
    return Vote(ratio(jnp.sum(activation * values), activation.sum()), jnp.zeros(()), size, models)


def _solved(net: PaperNetwork, model: Array, metric: Array) -> PaperNetwork:
    """The paper's equation 3. With too few prototypes to fix the model, the flattest solution is taken."""
    size = net.coef.shape[1]
    belongs = (net.model_of == model) & (jnp.arange(len(net.target)) < net.fields.size)
    (members,) = jnp.nonzero(belongs, size=size, fill_value=model)
    position, target = net.fields.position.T[members], net.target[members]
    # Measured from the first member, its own row is zero, as are the rows that pad the system.
    anchor, base = net.fields.position[:, model], net.target[model]
    units = local.terms(metric, size)[1:]
    design = local.terms(position - anchor, size)[:, 1:] * units
    coef = jnp.append(base, jnp.linalg.lstsq(design, target - base, rcond=1e-6)[0] * units)
    return net._replace(anchor=net.anchor.at[model].set(anchor), coef=net.coef.at[model].set(coef))


def update(net: PaperNetwork, settings: PaperSettings, sample: Sample) -> tuple[PaperNetwork, Vote]:
    """Learn a sample; the vote is the one cast before it."""
    vote = predict(net, settings, sample)
    slots, size = jnp.arange(len(net.target), dtype=jnp.int32), net.fields.size
    remoteness = fields.remoteness(net.fields, sample.x, sample.inverse_sd)
    winner = jnp.argmin(remoteness).astype(jnp.int32)
    missed = (sample.y - vote.value) ** 2 > settings.alpha**2 * sample.y_variance
    insert = (size == 0) | (missed & (size < len(slots)) & (remoteness[winner] > 0))

    # A new prototype joins the winner's model if that is active above lambda and lacks prototypes.
    group = (net.model_of == net.model_of[winner]) & (slots < size)
    split = insert & ~((remoteness[winner] < 1) & (group.sum() < net.coef.shape[1]))
    model = jnp.where(split, size, net.model_of[winner])
    slot = jnp.where(insert, size, winner)

    position, stretch = fields.prototype(net.fields, winner)
    position = jnp.where(insert, sample.x, position + settings.move * (sample.x - position))
    target = jnp.where(insert, sample.y, net.target[winner] + settings.move * (sample.y - net.target[winner]))
    freed = split & group
    constants = jnp.zeros_like(net.coef).at[:, 0].set(net.target)
    learnt = PaperNetwork(
        fields=fields.place(net.fields, slot, position, stretch, sample.inverse_sd),
        target=net.target.at[slot].set(target),
        model_of=jnp.where(freed, slots, net.model_of).at[slot].set(model),
        anchor=net.anchor,
        coef=jnp.where(freed[:, None], constants, net.coef),
    )
    return choose(sample.learnable, _solved(learnt, model, sample.inverse_sd), net), vote
