"""Costs for any pair, listed or not: from coordinates, or from a table of costs."""

from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from nsim_jax.data.cells import lacking_codes
from nsim_jax.data.distance import EARTH_RADIUS_KM, distances, pair_distances, points
from nsim_jax.data.flows import ENDS, positions
from nsim_jax.data.layout import require_room, suits_grid
from nsim_jax.data.pairs import Pairs, check_distinct

Index = dict[str, np.ndarray]


@dataclass(frozen=True)
class Coordinates:
    origin: np.ndarray
    destination: np.ndarray
    geographic: bool
    scale: float = 1.0
    """The table's unit of cost for each unit of distance."""

    @property
    def unit(self) -> str:
        return "km" if self.geographic else "planar"

    def at(self, index: Index) -> np.ndarray:
        xy = self.origin, self.destination, self.geographic
        if index["origin"].ndim == 1:
            cost = pair_distances(*xy, index["origin"], index["destination"])
        else:
            cost = distances(*xy)[None]
        return cost if self.scale == 1 else np.multiply(cost, self.scale, out=cost)

    def matching(self, pairs: Pairs, cost: np.ndarray, every: int = 1) -> "Coordinates | None":
        """In the unit of the listed costs, if those are these distances. Road distances or times are not."""
        distance, cost = self.at({end: pairs.index[end][::every] for end in ENDS}), cost[::every]
        usable = (distance > 0) & np.isfinite(cost)
        cost, distance = cost[usable], distance[usable]
        if not len(cost) or not (scale := float(np.median(cost / distance))) > 0:
            return None
        rounding = 0.5 if (cost == cost.round()).all() else 0.0
        close = np.abs(cost - scale * distance) <= 0.02 * cost + rounding
        return replace(self, scale=1.0 if abs(scale - 1) < 1e-4 else scale) if close.mean() >= 0.95 else None

    def cells(self, grid: tuple[int, int, int], max_cost: float | None) -> np.ndarray | None:
        """The flat cells that may be within `max_cost`, or None if they are enough to fill a grid."""
        if max_cost is None:
            return None
        from scipy.spatial import KDTree

        reach = max_cost / self.scale
        if self.geographic:
            reach = np.sin(min(reach / (2 * EARTH_RADIUS_KM), np.pi / 2))
        reach *= 1 + 1e-9
        start, end = (KDTree(points(xy, self.geographic)) for xy in (self.origin, self.destination))
        count = grid[0] * int(start.count_neighbors(end, reach))
        if suits_grid(count, grid):
            return None
        require_room(count, grid, max_cost)
        near = start.sparse_distance_matrix(end, reach, output_type="ndarray")
        return _in_each_period(near["i"] * grid[2] + near["j"], grid)


class CostTable:
    """A table of costs, looked up by the codes of the flow table."""

    def __init__(self, own: Pairs, column: Any, pairs: Pairs) -> None:
        self.own = own
        self.cost = own.numbers(column)
        own.refuse(self.cost < 0, f"{column} is negative", "Correct it; write inf for an impossible pair.")
        check_distinct(own)
        self.by_period = own.codes["period"] != [""]
        roles = ("period", *ENDS) if self.by_period else ENDS
        self.grid = (pairs.grid[0] if self.by_period else 1, *pairs.grid[1:])
        for role in roles:
            listed = np.bincount(pairs.index[role], minlength=len(pairs.codes[role])) > 0
            lacking = listed & (positions(own.codes[role], pairs.codes[role]) < 0)
            if missing := [pairs.codes[role][k] for k in np.flatnonzero(lacking)]:
                raise lacking_codes(own.source, own.codes[role], missing, f"{role}s in {pairs.source}", "Add them.")
        moved = [positions(pairs.codes[role], own.codes[role])[own.index[role]] for role in roles]
        self.rows = np.logical_and.reduce([at >= 0 for at in moved]).nonzero()[0]
        self.keys = np.ravel_multi_index([at[self.rows] for at in moved], self.grid[-len(roles) :])

    def at(self, index: Index, values: np.ndarray | None = None) -> np.ndarray:
        """The cost, or other `values` of the table's rows; NaN for pairs that it lacks."""
        values = (self.cost if values is None else values)[self.rows]
        period = index["period"] if self.by_period else 0
        if index["origin"].ndim > 1 or prod(self.grid) <= 4 * len(values):
            grid = np.full(self.grid, np.nan)
            grid.reshape(-1)[self.keys] = values
            return grid if index["origin"].ndim > 1 else grid[period, index["origin"], index["destination"]]
        keys = (period * self.grid[1] + index["origin"]) * self.grid[2] + index["destination"]
        return np.append(values, np.nan)[pd.Index(self.keys).get_indexer(keys)]

    def cells(self, grid: tuple[int, int, int], max_cost: float | None) -> np.ndarray | None:
        cost = self.cost[self.rows]
        keys = self.keys[np.isfinite(cost) if max_cost is None else cost <= max_cost]
        if suits_grid(len(keys), self.grid):
            return None
        if self.by_period:
            return keys
        require_room(len(keys) * grid[0], grid, max_cost)
        return _in_each_period(keys, grid)


def _in_each_period(cells: np.ndarray, grid: tuple[int, int, int]) -> np.ndarray:
    return (np.arange(grid[0])[:, None] * (grid[1] * grid[2]) + cells).ravel()
