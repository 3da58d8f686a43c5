"""Between cells and labelled rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from nsim_jax.data.flows import Flows
from nsim_jax.data.read import read_flows
from nsim_jax.errors import NsimError
from nsim_jax.models.cells import take

_ROWS_AT_ONCE = 500_000


def read_training(data: Any, censored_below: int, options: dict[str, Any]) -> Flows:
    """Under censoring, the pairs that a table leaves out are the censored ones, so they must take part."""
    if not censored_below:
        return read_flows(data, **options)
    flows = read_flows(data, like={"absent": "zero"}, **options)
    if flows.options["like"].get("absent") == "unknown" and "absent" not in options:
        raise NsimError(
            f"The pairs that {flows.source} leaves out are the censored ones, so their costs and covariates are "
            "needed. Give --costs, or --zones with coordinates."
        )
    return flows


def labelled(
    labels: Any, period: np.ndarray, origin: np.ndarray, destination: np.ndarray, **columns: Any
) -> pd.DataFrame:
    """Rows for positions in `labels.origins` and the like. There is a period column only where there are periods."""
    frame = {"origin": labels.origins.take(origin), "destination": labels.destinations.take(destination)}
    if list(labels.periods) != [""]:
        frame["period"] = labels.periods.take(period)
    return pd.DataFrame(frame | columns, copy=False)


def row_frames(flows: Flows, predicted: np.ndarray) -> Iterator[pd.DataFrame]:
    """One row for each input row: zero where the pair is impossible, and empty where it was left out."""
    for start in range(0, len(flows.row_cell), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        cell = flows.row_cell[rows]
        modelled = (cell >= 0) & flows.possible.ravel()[cell]
        values = np.where(modelled, predicted.ravel()[cell], np.where(flows.row_impossible[rows], 0, np.nan))
        yield labelled(
            flows,
            flows.row_period[rows],
            flows.row_origin[rows],
            flows.row_destination[rows],
            predicted=values,
        )


def with_row_labels(frame: pd.DataFrame, flows: Flows) -> pd.DataFrame:
    """With the input's index, by which pandas aligns a column that is assigned back to the input."""
    if (labels := flows.row_labels) is None:
        return frame
    # pandas refuses to group or merge by a name that is both a column and a level.
    return frame.set_axis(labels.set_names([None if name in frame else name for name in labels.names]))


def pair_frames(flows: Flows, predicted: np.ndarray) -> Iterator[pd.DataFrame]:
    """One row for each pair that takes part, listed or not."""
    for start in range(0, predicted.size, _ROWS_AT_ONCE):
        cells = start + np.flatnonzero(flows.possible.ravel()[start : start + _ROWS_AT_ONCE])
        at = take((flows.period, flows.origin, flows.destination), flows.shape, cells)
        yield labelled(flows, *at, predicted=predicted.ravel()[cells])
