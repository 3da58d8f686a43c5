"""What the network leaves unexplained in related pairs: the return flow, and the neighbours' flows.

A pair's own flow never enters its effect, so the effects carry over to pairs and origins that were not seen.
"""

from dataclasses import replace

import numpy as np
from jaxtyping import Array
from scipy import sparse

from nsim_jax.core.attraction import Inputs
from nsim_jax.data.flows import ENDS, Flows
from nsim_jax.models.allocation import effort, log_attraction
from nsim_jax.models.cells import Cells
from nsim_jax.models.gravity import newton_for, solve
from nsim_jax.models.model import Model, PairEffects, Weights
from nsim_jax.models.neural.validation import expected_if_censored
from nsim_jax.run.programs import run_once
from nsim_jax.search.newton import Newton, Problem, supported

_NEIGHBOURS = 8
_RIDGE = 1e-3
_NEGLIGIBLE = 0.005


def _regress(newton: Newton, problem: Problem) -> tuple[Array, Array]:
    state, _ = solve(newton, supported(problem))
    return state.weights, state.predicted


def _nearness(origin: np.ndarray, destination: np.ndarray, cost: np.ndarray, zones: int) -> sparse.csr_array:
    """Weights on each zone's nearest others, by the cost in either direction."""
    start, end, cost = np.r_[origin, destination], np.r_[destination, origin], np.r_[cost, cost]
    order = np.lexsort((end, cost, start))
    order = order[(start != end)[order]]
    order = order[np.sort(np.unique((start * zones + end)[order], return_index=True)[1])]
    rank = np.arange(len(order)) - np.searchsorted(start[order], start[order])
    near = rank < _NEIGHBOURS
    return sparse.csr_array((np.exp(-rank[near] / 2), (start[order][near], end[order][near])), (zones, zones))


def _log_ratio(seen: sparse.csr_array, expected: sparse.csr_array, slack: float) -> sparse.csr_array:
    """`ln(seen / expected)`, shrunk toward zero where little is expected, and never far below zero."""
    top, bottom = ((x / slack).log1p() for x in (seen + 0.2 * expected, 1.2 * expected))
    return sparse.csr_array(top - bottom)


def _evidence(
    cells: Cells, pairs: tuple[np.ndarray, np.ndarray], zones: int, flow: np.ndarray, predicted: np.ndarray
) -> list[sparse.csr_array]:
    """Log ratios for the return flow, for the neighbours' flows to the destination and for theirs from it."""
    used = predicted > 0
    origin, destination, cost, chance = (
        np.broadcast_to(x, used.shape)[used]
        for x in (*pairs, cells.inputs.terms[0], 1.0 if cells.chance is None else cells.chance)
    )
    flow, predicted = flow[used], predicted[used]
    slack = 0.3 * np.median(cells.flow[used & (cells.flow > 0)])

    def matrices(weight: np.ndarray | float) -> list[sparse.csr_array]:
        return [sparse.csr_array((x * weight, (origin, destination)), (zones, zones)) for x in (flow, predicted)]

    near = _nearness(origin, destination, cost, zones)
    plain = matrices(1.0)
    seen, expected = matrices(1 / np.sqrt(predicted + 1e-3 * slack) / chance)
    return [
        sparse.csr_array(_log_ratio(plain[0], plain[1], slack).T),
        _log_ratio(near @ seen, near @ expected, 1.5 * np.sqrt(slack)),
        _log_ratio(near @ seen.T, near @ expected.T, 1.5 * np.sqrt(slack)),
    ]


def calibrate(model: Model, flows: Flows, cells: Cells, unit: float, pair_effects: bool, notes: list[str]) -> Model:
    """Add pair effects where origins and destinations are the same places, and set the level of the flows."""
    pair_effects &= flows.same_zones and min(len(flows.origins), len(flows.destinations)) >= 6
    if not pair_effects and model.constraint != "none":
        return model
    shape, total = cells.flow.shape, (cells.counts * cells.flow).sum()
    at = [cells.zones[end].index if getattr(model, f"{end}s") else np.zeros((1,) * len(shape), int) for end in ENDS]
    size = effort(model.weights, cells.flow.size)
    offset = run_once(log_attraction, model.attraction, model.weights, cells.inputs, *at, cells=size)

    def regress(columns: list[np.ndarray], free: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        penalty = np.r_[0 if model.constraint == "none" else np.inf, np.where(free, _RIDGE * total, np.inf)]
        inputs = Inputs((np.ones((1,) * len(shape)), *columns), offset)
        problem = replace(cells, inputs=inputs, counts=cells.counts * 1.0).problem(
            cells.sides(model.constraint), penalty, np.zeros(4)
        )
        newton, size = newton_for(cells.flow, model.censored_below), cells.flow.size * (1 + model.censored_below)
        weights, predicted = map(np.asarray, run_once(_regress, newton, problem, cells=size))
        return weights, predicted / np.where(cells.counts > 0, cells.counts, 1)

    weights, predicted = regress([np.zeros(shape)] * 3, np.zeros(3, bool))
    if pair_effects:
        zones = flows.origins.union(flows.destinations)
        origin, destination = (zones.get_indexer(getattr(flows, f"{end}s"))[cells.zones[end].index] for end in ENDS)
        flow = expected_if_censored(cells.flow, predicted, model.censored_below)
        evidence = _evidence(cells, (origin, destination), len(zones), flow, predicted)
        origin, destination = (np.broadcast_to(x, shape).ravel() for x in (origin, destination))
        columns = [matrix[origin, destination].reshape(shape) for matrix in map(_sorted, evidence)]
        free = np.ones(3, bool)
        # Fitted effects make related residuals sum to about zero, so a negative weight would only echo the pair's own.
        while ((weights := regress(columns, free)[0])[1:3] < 0).any():
            free[:2] &= weights[1:3] >= 0
        effect = sparse.coo_array(sum(w * matrix for w, matrix in zip(weights[1:], evidence, strict=True)))
        kept = abs(effect.data) > _NEGLIGIBLE
        row, column = (x[kept].astype(np.int32) for x in effect.coords)
        model = replace(model, pair_effects=PairEffects(list(zones), row, column, effect.data[kept].astype(np.float32)))
        notes.append(
            f"Pair effects weigh the return flow's residual by {weights[1]:.2f} and those of neighbouring origins "
            f"by {weights[2]:.2f}."
        )
    if model.constraint != "none":
        return model

    def levelled(each: Weights) -> Weights:
        is_intercept = np.arange(each.attraction.shape[-1]) == len(model.terms) - 1
        return each._replace(attraction=each.attraction + is_intercept * (weights[0] + np.log(unit)))

    return replace(model, weights=levelled(model.weights), replicates=model.replicates and levelled(model.replicates))


def _sorted(matrix: sparse.csr_array) -> sparse.csr_array:
    matrix.sum_duplicates()  # look-ups then bisect each row
    return matrix
