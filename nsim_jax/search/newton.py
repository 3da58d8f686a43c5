"""Newton's method on the Poisson likelihood, with the zone effects eliminated from each step.

For gravity the step is exact; for a network it is Gauss-Newton with Levenberg's damping.
"""

from dataclasses import dataclass
from typing import NamedTuple

import jax
from jaxtyping import Array, Float

from nsim_jax.core.arrays import Leaf, ratio, xp
from nsim_jax.core.attraction import Differentiable, Inputs
from nsim_jax.core.effects import PerSide, Sides, level, pull, solve_effects, spread, sweep
from nsim_jax.core.linear import eliminate, gram, inner, weighted_sums, weighted_totals
from nsim_jax.core.loss import censored_poisson


class Problem(NamedTuple):
    inputs: Inputs
    flow: Leaf
    counts: Leaf
    """How often each pair is taken; zero leaves it out."""
    sides: Sides
    penalty: Leaf
    """Adds `penalty * (w - anchor)^2 / 2` to the loss. Infinity holds a weight where it is."""
    anchor: Leaf
    spread: Leaf = 1.0
    """Of each weight's term, so that moves are measured free of units."""
    totals: PerSide = ()
    """Each side's observed flow, which `supported` fills in."""

    @property
    def total(self) -> Array:
        return self.totals[0].sum() if self.totals else (self.counts * self.flow).sum()


class State(NamedTuple):
    weights: Float[Array, " weights"]
    effects: PerSide
    predicted: Array
    """Predicted flows times counts."""
    misfit: Array
    """The loss without penalties, which may therefore change between steps."""
    damping: Array
    change: Array
    """The largest move that the last step proposed."""
    gain: Array
    """By how much the last step lowered the loss."""


def supported(problem: Problem) -> Problem:
    """Leave out constrained zones without flow: their effect is minus infinity and they say nothing."""
    counts, totals = problem.counts, tuple(side.sum(problem.counts * problem.flow) for side in problem.sides)
    for side, total in zip(problem.sides, totals, strict=True):
        counts = counts * side.at_cells(total + side.prior > 0)
    return problem._replace(counts=counts, totals=totals)


def penalised_loss(problem: Problem, state: State) -> Array:
    penalty = xp.where(xp.isinf(problem.penalty), 0, problem.penalty)
    loss = state.misfit + (penalty * (state.weights - problem.anchor) ** 2).sum() / 2
    for effect, side, pulled in zip(state.effects, problem.sides, pull(state.effects, problem.sides), strict=True):
        loss = loss + (pulled - side.prior * (1 + effect)).sum()
    return loss


@jax.tree_util.register_static
@dataclass(frozen=True)
class Newton:
    attraction: Differentiable
    censored_below: int = 0
    """Flows under this are known only to be so, and are given as zeros."""
    passes: int = 300
    """The most conjugate-gradient passes in a step."""
    wide_range: bool = False
    """Take the effects out of each pair before summing. It is slower, but vast flows cannot drown small ones."""

    def init(self, problem: Problem, weights: Array, damping: float = 0.0) -> State:
        log_flow = xp.where(problem.counts > 0, self.attraction(weights, problem.inputs), -xp.inf)
        state = self.evaluate(problem, weights, level(log_flow, problem.sides), first=True)
        return state._replace(damping=xp.asarray(damping, weights.dtype))

    def evaluate(self, problem: Problem, weights: Array, effects: PerSide, first: bool = False) -> State:
        """The state at given weights, after one sweep over the effects."""
        sides, observed = problem.sides, problem.counts * problem.flow
        log_attraction = self.attraction(weights, problem.inputs)
        predicted = problem.counts * xp.exp(xp.where(problem.counts > 0, log_attraction + spread(effects, sides), 0))
        if first or not self.censored_below:  # censored totals fall short, so they serve only as a start
            predicted, effects = sweep(predicted, effects, sides, problem.totals)
        each = predicted - xp.where(observed > 0, observed * (log_attraction + spread(effects, sides)), 0)
        if self.censored_below:
            each = xp.where(problem.flow > 0, each, self._censored(problem, predicted)[0])
        unknown = xp.full((), xp.inf, weights.dtype)
        return State(weights, effects, predicted, each.sum(), xp.zeros_like(unknown), unknown, unknown)

    def _censored(self, problem: Problem, predicted: Array) -> list[Array]:
        return [problem.counts * x for x in censored_poisson(ratio(predicted, problem.counts), self.censored_below)]

    def derivatives(self, problem: Problem, predicted: Array) -> tuple[Array, Array]:
        """The loss's slope and curvature in each pair's log prediction."""
        slope = predicted - problem.counts * problem.flow
        if not self.censored_below:
            return slope, predicted
        _, hidden_slope, hidden_curvature = self._censored(problem, predicted)
        seen = problem.flow > 0
        return xp.where(seen, slope, hidden_slope), xp.where(seen, predicted, hidden_curvature)

    def step(self, problem: Problem, state: State) -> State:
        sides, free = problem.sides, xp.isfinite(problem.penalty)
        penalty, stiffness = xp.where(free, problem.penalty, 0), pull(state.effects, sides)
        slope, curvature = self.derivatives(problem, state.predicted)
        jacobian = self.attraction.jacobian(state.weights, problem.inputs, slope.shape)

        # Solve for the effects' response to each weight, and in the last row for their own step.
        prior_slope = [s - side.prior for side, s in zip(sides, stiffness, strict=True)]
        right = tuple(
            xp.vstack([weighted_sums(side, jacobian, curvature), side.sum(slope) + p])
            for side, p in zip(sides, prior_slope, strict=True)
        )
        tolerance = xp.clip(state.change, 1e-3, 0.03)
        solved, unsolved = solve_effects(curvature, sides, stiffness, right, tolerance, self.passes)
        absorbed = tuple(z[:-1] for z in solved)

        if self.wide_range:
            within = jacobian - spread(absorbed, sides)
            hessian, gradient = gram(within, curvature), weighted_totals(within, slope)
            for z, s, p in zip(absorbed, stiffness, prior_slope, strict=True):
                hessian, gradient = hessian + inner(z, z * s), gradient - inner(z, p[None])
        else:
            hessian, gradient = gram(jacobian, curvature), weighted_totals(jacobian, slope)
            for z, r in zip(absorbed, right, strict=True):
                hessian, gradient = hessian - inner(z, r[:-1]), gradient - inner(z, r[-1:])
            if len(sides) == 2:
                hessian = hessian - inner(unsolved[:-1], absorbed[1])

        hessian = hessian + xp.diag(penalty + state.damping)
        gradient = gradient + (penalty * (state.weights - problem.anchor))[:, None]
        move = -eliminate(hessian, gradient, free)[0][:, 0]
        effect_move = tuple(-z[-1] - xp.matmul(move, z[:-1]) for z in solved)
        return self._line_search(problem, state, move, effect_move)

    def _line_search(self, problem: Problem, state: State, move: Array, effect_move: PerSide) -> State:
        before = penalised_loss(problem, state)
        rounding = 20 * xp.finfo(before.dtype).eps * (abs(before) + problem.total)

        def shorten(search: tuple[Array, State]) -> tuple[Array, State]:
            # The last try stays in place, which spares a copy of the pairs to fall back on.
            length = xp.where(search[0] > 1e-6, search[0] / 2, 0)
            weights, effects = jax.tree.map(
                lambda at, by: xp.where(length > 0, at + length * by, at),
                (state.weights, state.effects),
                (move, effect_move),
            )
            return length, self.evaluate(problem, weights, effects)

        def worse(search: tuple[Array, State]) -> Array:
            length, loss = search[0], penalised_loss(problem, search[1])
            return (length > 1) | ((length > 0) & ~(xp.isfinite(loss) & (loss <= before + rounding)))

        length, moved = xp.while_loop(worse, shorten, (xp.full_like(before, 2), state))
        change = abs(xp.concatenate([move * problem.spread, *effect_move])).max(initial=0.0)
        damping = state.damping * xp.where(length == 1, 1 / 3, 2 / xp.maximum(length, 1 / 8))
        return moved._replace(damping=damping, change=change, gain=before - penalised_loss(problem, moved))
