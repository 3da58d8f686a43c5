"""The arrays that an estimator works on: a whole table, or a weighted sample of a large one."""

from dataclasses import dataclass, replace
from typing import Any

import jax
import numpy as np

from nsim_jax.core.attraction import Inputs
from nsim_jax.core.effects import Side, Sides
from nsim_jax.data.flows import Flows
from nsim_jax.errors import NsimError
from nsim_jax.models.labels import name_pairs
from nsim_jax.search.newton import Problem

ENDS = ("origin", "destination")
CONSTRAINED = {"origin": ("origin",), "destination": ("destination",), "double": ENDS, "none": ()}
MOST_WHOLE = 200_000
"""Searches that repeat many times take a table of more cells than this by its sample."""
SAMPLE_SIZE = 130_000


def take(tree: Any, shape: tuple[int, ...], cells: np.ndarray) -> Any:
    """The given flat cells of each array that broadcasts to `shape`, as lists."""
    at = np.unravel_index(cells, shape)
    return jax.tree.map(lambda array: np.broadcast_to(array, shape)[at], tree)


def zone_sums(values: np.ndarray, index: np.ndarray, zones: int) -> np.ndarray:
    """`core.layout.sum_by` for work on the host, which is not worth a compilation."""
    partial = values.sum(tuple(axis for axis, extent in enumerate(index.shape) if extent == 1))
    return np.bincount(index.ravel(), np.ravel(partial), zones)


def constraint_side(flows: Flows, end: str) -> Side:
    """One factor for each zone in each period."""
    zones = len(getattr(flows, f"{end}s"))
    return Side(flows.period * zones + getattr(flows, end), np.zeros(len(flows.periods) * zones))


@dataclass(frozen=True)
class Cells:
    inputs: Inputs
    flow: np.ndarray
    """Zero where unknown or censored."""
    counts: np.ndarray
    """The weight of each cell in the loss."""
    groups: dict[str, Side]
    """Origins and destinations, apart for each period."""
    zones: dict[str, Side]
    """Origins and destinations, over all periods."""
    chance: np.ndarray | None = None
    """In a sample, the probability with which each cell was taken. `counts` is divided by it."""

    def sides(self, constraint: str) -> Sides:
        return tuple(self.groups[end] for end in CONSTRAINED[constraint])

    def problem(self, sides: Sides, penalty: np.ndarray, anchor: np.ndarray) -> Problem:
        return Problem(self.inputs, self.flow, self.counts, sides, penalty, anchor)

    def totals(self, end: str) -> np.ndarray:
        side = self.groups[end]
        return zone_sums(self.counts * self.flow, side.index, side.prior.size)


def observed_cells(
    flows: Flows, inputs: Inputs, observed: np.ndarray, counts: np.ndarray | None = None
) -> Cells:
    known = ~np.isnan(observed)
    flow = np.fmax(observed, 0)
    if (closed := inputs.offset < 0).any():
        if (wrong := np.isinf(inputs.offset) & (flow > 0)).any():
            raise NsimError(
                f"{flows.source}: there is flow from {name_pairs(flows, wrong)}, where a size of zero allows "
                "none. Correct the size, or leave the zone out."
            )
        known &= ~closed
    groups = {end: constraint_side(flows, end) for end in ENDS}
    zones = {end: Side(getattr(flows, end), np.zeros(len(getattr(flows, f"{end}s")))) for end in ENDS}
    return Cells(inputs, flow, known if counts is None else known * counts, groups, zones)


def rough_flows(cells: Cells, cost: np.ndarray) -> np.ndarray:
    """Outflow times inflow times a step function of cost: what flow to expect, without a search."""
    taken, ends = cells.counts > 0, []
    for end, side in cells.groups.items():
        totals, index = cells.totals(end), side.index
        mean = totals / np.maximum(zone_sums(cells.counts, index, len(totals)), 1)
        ends.append((mean / mean.mean() + 0.01)[index])
    rough = ends[0] * ends[1]
    low, high = (
        f(np.broadcast_to(cost, taken.shape), where=taken, initial=at)
        for f, at in ((np.min, np.inf), (np.max, -np.inf))
    )
    band = np.broadcast_to(
        np.clip((cost - low) * (15.99 / (high - low or 1)), 0, 15).astype(np.int8), taken.shape
    )
    seen, expected = (np.bincount(band.ravel(), (cells.counts * x).ravel(), 16) for x in (cells.flow, rough))
    rough *= ((seen + 1e-4 * seen.sum()) / (expected + 1e-4 * expected.sum()))[band]
    return rough


def thinned(cells: Cells, rough: np.ndarray, seed: int) -> tuple[Cells, np.ndarray]:
    """The cells that matter most and a sample of the rest, weighted so that every sum stays unbiased.

    This is priority sampling (Duffield, Lund and Thorup, 2007). Returns `rough` for the same cells too.
    """
    shape = cells.flow.shape
    if cells.flow.size <= MOST_WHOLE:
        return cells, rough
    totals = cells.totals("origin")
    # Small origins get more than their share, so that each has enough cells to set its factor by.
    importance = (cells.flow + rough) * (cells.counts > 0)
    importance /= np.sqrt(totals + 0.01 * totals.mean())[cells.groups["origin"].index]
    priority = importance.ravel() / (1 - np.random.default_rng(seed).random(importance.size, np.float32))
    order = np.argpartition(priority, -SAMPLE_SIZE - 1)[-SAMPLE_SIZE - 1 :]
    threshold, chosen = priority[order[0]], np.sort(order[1:])
    chance = np.clip(importance.ravel()[chosen] / threshold, 1e-12, 1) if threshold else np.ones(SAMPLE_SIZE)
    inputs, flow, counts, rough = take((cells.inputs, cells.flow, cells.counts, rough), shape, chosen)
    groups, zones = (
        {end: side._replace(index=take(side.index, shape, chosen)) for end, side in sides.items()}
        for sides in (cells.groups, cells.zones)
    )
    return replace(
        cells, inputs=inputs, flow=flow, counts=counts / chance, groups=groups, zones=zones, chance=chance
    ), rough
