"""Where each pair is held: on a grid, or in a list when most of the grid would be empty."""

from dataclasses import dataclass
from math import prod

import numpy as np

from nsim_jax.data.pairs import Pairs
from nsim_jax.memory import require_memory

# What a fit takes for each pair, with the arrays made here.
BYTES_PER_PAIR = 160


@dataclass(frozen=True)
class Layout:
    shape: tuple[int, ...]
    index: dict[str, np.ndarray]
    """Each cell's period, origin and destination; they broadcast to `shape`."""
    row_cell: np.ndarray
    placed: np.ndarray | slice
    """The rows that have a cell."""

    def from_rows(self, values: np.ndarray, cells: np.ndarray | None = None) -> np.ndarray:
        """Put each row's value in its cell, of `cells` or of a new array of NaN."""
        cells = np.full(self.shape, np.nan) if cells is None else cells
        cells.reshape(-1)[self.row_cell[self.placed]] = values[self.placed]
        return cells

    def from_zones(self, values: np.ndarray, side: str) -> np.ndarray:
        """Spread `(1 or periods, zones)` over the cells; on a grid it only gains an axis."""
        if len(self.shape) == 1:
            return at_zones(values, self.index, side)
        return values[:, :, None] if side == "origin" else values[:, None, :]


def at_zones(values: np.ndarray, index: dict[str, np.ndarray], side: str) -> np.ndarray:
    return values[0].take(index[side]) if len(values) == 1 else values[index["period"], index[side]]


def require_room(count: int, grid: tuple[int, int, int], max_cost: float | None) -> None:
    require_memory(
        BYTES_PER_PAIR * count,
        f"A model of {count:,} pairs ({grid[1]:,} origins, {grid[2]:,} destinations)",
        "Limit each origin's choices with " + ("a lower --max-cost." if max_cost else "--max-cost."),
    )


def suits_grid(count: int, grid: tuple[int, int, int]) -> bool:
    return 3 * count >= prod(grid)


def on_grid(pairs: Pairs, max_cost: float | None) -> Layout:
    require_room(prod(pairs.grid), pairs.grid, max_cost)
    index = dict(zip(("period", "origin", "destination"), np.indices(pairs.grid, sparse=True), strict=True))
    return Layout(pairs.grid, index, pairs.cell, slice(None))


def in_list(pairs: Pairs, kept: np.ndarray, more: np.ndarray | None, max_cost: float | None) -> Layout:
    """A list of the rows that `kept` marks, and of `more` cells of the grid."""
    rows = kept.nonzero()[0]
    cells = pairs.cell[rows]
    require_room(max(len(cells), 0 if more is None else len(more)), pairs.grid, max_cost)
    row_cell = np.full(len(pairs), -1)
    if more is None:
        order = slice(None) if (cells[1:] > cells[:-1]).all() else cells.argsort()
        cells = cells[order]
        row_cell[rows[order]] = np.arange(len(rows))
    else:
        cells = np.concatenate([cells, more])
        cells.sort()
        cells = cells[np.append(True, cells[1:] != cells[:-1])]
        # Rows that are left out keep their cell too, lest it be taken for an absent pair.
        found = np.minimum(np.searchsorted(cells, pairs.cell), len(cells) - 1)
        rows = (cells[found] == pairs.cell).nonzero()[0]
        row_cell[rows] = found[rows]
    index = dict(zip(("period", "origin", "destination"), np.unravel_index(cells, pairs.grid), strict=True))
    return Layout((len(cells),), {role: np.ascontiguousarray(at) for role, at in index.items()}, row_cell, rows)
