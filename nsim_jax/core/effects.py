"""Zone effects: one factor for each origin or destination, concentrated out and never built as dummies.

A constraint and a shrunken effect are one thing here. Each factor has a gamma prior with mean one that is
worth `prior` units of flow; with a prior of zero the factor makes the zone meet its total.
"""

from typing import NamedTuple

from jaxtyping import Array

from nsim_jax.core.arrays import Leaf, ratio, xp
from nsim_jax.core.layout import at_cells, carry, max_by, sum_by

PerSide = tuple[Leaf, ...]


class Side(NamedTuple):
    """The origins or the destinations."""

    index: Leaf
    """Each cell's zone."""
    prior: Leaf
    """One for each zone."""

    def sum(self, values: Array) -> Array:
        return sum_by(values, self.index, self.prior.shape[-1])

    def at_cells(self, values: Array) -> Array:
        return at_cells(values, self.index)

    def any(self, marked: Array) -> Array:
        return max_by(marked.astype(xp.uint8), self.index, self.prior.shape[-1]) > 0


Sides = tuple[Side, ...]


def spread(effects: PerSide, sides: Sides) -> Array:
    """The sum of each cell's log effects."""
    return sum((side.at_cells(e) for e, side in zip(effects, sides, strict=True)), xp.zeros((), "float32"))


def level(log_flow: Array, sides: Sides) -> PerSide:
    """Log effects that bring each constrained zone's largest term to one, so that no sum overflows."""
    effects = []
    for side in sides:
        top = max_by(log_flow, side.index, side.prior.size)
        effects.append(xp.where(xp.isfinite(top) & (side.prior == 0), -top, 0))
        log_flow = log_flow + side.at_cells(effects[-1])
    return tuple(effects)


def pull(effects: PerSide, sides: Sides) -> PerSide:
    """The priors' curvature, which is also the flow that they add to each zone's prediction."""
    return tuple(xp.where(side.prior > 0, side.prior * xp.exp(e), 0) for e, side in zip(effects, sides, strict=True))


def sweep(predicted: Array, effects: PerSide, sides: Sides, totals: PerSide) -> tuple[Array, PerSide]:
    """Set each side's effects to their best given the other's. With one side that is the solution."""
    moved = []
    for effect, side, total, pulled in zip(effects, sides, totals, pull(effects, sides), strict=True):
        factor = ratio(total + side.prior, side.sum(predicted) + pulled, 1.0)
        predicted = predicted * side.at_cells(factor)
        moved.append(effect + xp.log(factor))
    return predicted, tuple(moved)


def solve_effects(
    weight: Array, sides: Sides, stiffness: PerSide, right: PerSide, tolerance: float | Array, limit: int
) -> tuple[PerSide, Array]:
    """Solve the effects' normal equations for right-hand sides `(k, zones)`, and give the second side's residual.

    The first side is eliminated and the second found by conjugate gradients, which need far fewer passes
    than alternating between the sides when most flow is local.
    """
    inverse = [ratio(xp.ones_like(s), side.sum(weight) + s) for side, s in zip(sides, stiffness, strict=True)]
    if len(sides) < 2:
        return tuple(r * i for r, i in zip(right, inverse, strict=True)), xp.zeros(0)
    first, second = sides

    def to_first(values: Array) -> Array:
        return inverse[0] * carry(weight, values, second.index, first.index, first.prior.size)

    def to_second(values: Array) -> Array:
        return carry(weight, values, first.index, second.index, second.prior.size)

    def norm(residual: Array) -> Array:
        return (residual**2 * inverse[1]).sum(-1, keepdims=True)

    residual = right[1] - to_second(right[0] * inverse[0])
    rounding = (30 * xp.finfo(weight.dtype).eps) ** 2 * norm(right[1])
    enough = tolerance**2 * norm(residual) + rounding

    def iterate(state: tuple) -> tuple:
        count, on_first, on_second, residual, direction = state
        echo = to_first(direction)
        # The slight excess keeps the system definite: two constraints share one free constant.
        image = ratio(direction, inverse[1]) * (1 + 30 * xp.finfo(weight.dtype).eps) - to_second(echo)
        curvature = (direction * image).sum(-1, keepdims=True)
        length = xp.where(norm(residual) > enough, ratio(norm(residual), curvature), 0)
        left = residual - length * image
        turned = left * inverse[1] + ratio(norm(left), norm(residual)) * direction
        return count + 1, on_first - length * echo, on_second + length * direction, left, turned

    start = (0, right[0] * inverse[0], xp.zeros_like(residual), residual, residual * inverse[1])
    end = xp.while_loop(lambda s: (s[0] < limit) & (norm(s[3]) > enough).any(), iterate, start)
    return end[1:3], end[3]
