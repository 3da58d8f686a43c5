"""A checked table of flows, as arrays."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

ENDS = ("origin", "destination")


def positions(known: Any, wanted: Any) -> np.ndarray:
    """Where each wanted label stands among the known ones; -1 for a new one."""
    if type(known) is type(wanted) is list and known == wanted:  # the usual case needs no index of text
        return np.arange(len(known))
    return pd.Index(known).get_indexer(pd.Index(wanted))


@dataclass(frozen=True, eq=False)
class Flows:
    """Pairs of zones with their flows, costs and attributes. Make one with `read_flows`.

    The pairs are the cells of `shape`: a grid `(periods, origins, destinations)`, or a list `(pairs,)`
    sorted in the same order when most of the grid would be empty. Every array of cells broadcasts to
    `shape`, so on a grid a zone's attribute is held once and not once for each pair.
    """

    origins: pd.Index
    """Zone codes, as sorted text."""
    destinations: pd.Index
    periods: pd.Index
    """One empty label when the table has no periods."""
    same_zones: bool
    """Whether an origin and a destination with one code are one place (not home 5 and shop 5)."""

    shape: tuple[int, ...]
    period: np.ndarray
    """Each cell's position in `periods`; `origin` and `destination` likewise."""
    origin: np.ndarray
    destination: np.ndarray
    possible: np.ndarray
    """Of full `shape`: whether the pair takes part. Values in other cells are arbitrary, NaN included."""
    intrazonal: np.ndarray | None
    """Under `intrazonal="model"`, the pairs within a zone, whose cost is ignored."""

    columns: dict[str, np.ndarray]
    """The cost, the sizes and the covariates by column name, as float64. Categories hold their codes."""
    levels: dict[str, list[str]]
    """The sorted labels of each categorical column."""
    cost_name: str | None
    origin_size_name: str | None
    destination_size_name: str | None
    covariates: tuple[str, ...]
    """The terms that the user named: `name`, `log(name)` or `C(name)`; `name` is a key of `columns`."""

    row_cell: np.ndarray
    """Each input row's flat position in `shape`, or -1 where the row has no cell."""
    row_period: np.ndarray
    """Each input row's position in `periods`; `row_origin` and `row_destination` likewise."""
    row_origin: np.ndarray
    row_destination: np.ndarray
    row_flow: np.ndarray | None
    """Each input row's flow, NaN where unknown; None when the table has no flows."""
    row_impossible: np.ndarray
    """Rows whose cost is infinite or past `max_cost`: they are predicted as zero, not as empty."""
    row_infinite: np.ndarray
    """The positions of the rows whose own cost column says `inf`."""
    row_labels: pd.Index | None
    """The index of a long table that came as a pandas object."""

    origin_total: np.ndarray | None
    """Totals that the table states, `(periods, origins)`, NaN where empty; `destination_total` likewise."""
    destination_total: np.ndarray | None
    origin_xy: np.ndarray | None
    """Coordinates `(origins, 2)`; `destination_xy` likewise."""
    destination_xy: np.ndarray | None
    geographic: bool
    """Whether coordinates are longitude and latitude."""

    source: str
    """What to call the table in messages."""
    files: tuple[Path, ...]
    """What was read, which no output may overwrite."""
    options: dict[str, Any]
    """JSON-ready keywords of `read_flows` (column names and rules, no files) that read a like table."""
    notes: tuple[str, ...]

    def observed(self) -> np.ndarray:
        """Every cell's flow, NaN where unknown or not possible. Possible pairs without a row are zeros."""
        flow = np.full(self.shape, np.nan) if self.row_flow is None else np.zeros(self.shape)
        if self.row_flow is not None:
            placed = self.row_cell >= 0
            flow.reshape(-1)[self.row_cell[placed]] = self.row_flow[placed]
            flow[~self.possible] = np.nan
        return flow
