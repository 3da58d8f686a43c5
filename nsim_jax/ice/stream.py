"""A table as a stream: which columns are the inputs, and their numbers."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nsim_jax.data.cells import Header, holds_text, numbers
from nsim_jax.data.tables import read_table, source_name
from nsim_jax.errors import NsimError, first_few
from nsim_jax.ice.scaling import is_known


class Stream(NamedTuple):
    X: pd.DataFrame
    y: np.ndarray
    notes: list[str]


def _is_input(name: Any, column: pd.Series) -> bool:
    is_index = str(name).startswith("Unnamed: ")
    return not (is_index or column.dtype.kind in "mM" or column.isna().all() or holds_text(column))


def read_stream(source: Any, target: str, inputs: Sequence[Any] = (), **options: Any) -> Stream:
    """Read a file or frame. Unless named, the inputs are all the other columns of numbers."""
    table, name, notes = read_table(source, **options), source_name(source), []
    header = Header(table, name)
    own_target = header.require(target, "Name the column to predict with --target.")
    if table.empty:
        raise NsimError(f"{name} has no rows below its header.")
    if not inputs:
        others = [column for column in header.names if column != own_target]
        inputs = [column for column in others if _is_input(column, table[column])]
        if unused := [column for column in others if column not in inputs]:
            notes.append(f"Not inputs, as they are text, dates, empty or nameless: {first_few(unused)}.")
        if not inputs:
            raise NsimError(f"{name} has no column of numbers besides {own_target}. Add the inputs to it.")
    columns = {given: header.require(given) for given in inputs}
    if own_target in columns.values():
        raise NsimError(f"{own_target} is the target, and cannot be an input too.")
    X = pd.DataFrame({given: numbers(table, own, name) for given, own in columns.items()})
    y = numbers(table, own_target, name)
    incomplete = table.index[~(is_known(X.to_numpy()).all(axis=1) & is_known(y))]
    if len(incomplete):
        notes.append(f"Skipped {len(incomplete):,} of {len(y):,} rows, missing a value: row {first_few(incomplete)}.")
    return Stream(X, y, notes)
