"""The arrays that an estimator works on: a whole table, or a weighted sample of a large one."""

from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from nsim_jax.core.arrays import Leaf, in_numpy
from nsim_jax.core.attraction import Inputs
from nsim_jax.core.effects import Side, Sides
from nsim_jax.data.flows import ENDS, Flows
from nsim_jax.errors import NsimError
from nsim_jax.models.labels import name_pairs
from nsim_jax.search.newton import Problem

CONSTRAINED = {"origin": ("origin",), "destination": ("destination",), "double": ENDS, "none": ()}


def take(tree: Any, shape: tuple[int, ...], cells: np.ndarray) -> Any:
    """The given flat cells of each array that broadcasts to `shape`, as lists."""
    at = np.unravel_index(cells, shape)
    return jax.tree.map(lambda array: np.broadcast_to(array, shape)[at], tree)


@in_numpy
def zone_sums(side: Side, values: Leaf) -> Leaf:
    return side.sum(values)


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
    all_zones: bool = True
    """False for a sample that leaves whole zones out."""

    def sides(self, constraint: str) -> Sides:
        return tuple(self.groups[end] for end in CONSTRAINED[constraint])

    def problem(self, sides: Sides, penalty: np.ndarray, anchor: np.ndarray) -> Problem:
        return Problem(self.inputs, self.flow, self.counts, sides, penalty, anchor)

    def totals(self, end: str) -> np.ndarray:
        return zone_sums(self.groups[end], self.counts * self.flow)


def observed_cells(flows: Flows, inputs: Inputs, observed: np.ndarray, counts: np.ndarray | None = None) -> Cells:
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
