"""The searches in the form that the driver takes."""

from dataclasses import dataclass

import optax
from jaxtyping import Array

from nsim_jax.run.driver import Objective
from nsim_jax.search import alopex, gradient


@dataclass(frozen=True)
class Gradient:
    rule: gradient.Rule = optax.sgd
    block: int = 400
    unroll: int = 2

    def init(self, weights: Array, objective: Objective) -> gradient.State:
        return gradient.init(weights, objective.train, self.rule)

    def draw(self, key: Array, state: gradient.State) -> None:
        return None

    def move(self, drawn: None, state: gradient.State, objective: Objective, step_size: Array) -> gradient.State:
        return gradient.step(None, state, objective.train, step_size, self.rule)


@dataclass(frozen=True)
class Alopex:
    block: int = 200
    unroll: int = 5

    def init(self, weights: Array, objective: Objective) -> alopex.State:
        return alopex.init(weights, objective.train)

    def draw(self, key: Array, state: alopex.State) -> Array:
        return alopex.draw(key, state)

    def move(self, drawn: Array, state: alopex.State, objective: Objective, step_size: Array) -> alopex.State:
        return alopex.move(drawn, state, objective.train, step_size)
