"""The one place where a file or a frame becomes a table."""

from typing import Any

import numpy as np
import pandas as pd

from nsim_jax.data.datasets import NAMES, dataset
from nsim_jax.errors import NsimError


def read_table(source: Any) -> pd.DataFrame:
    """A table from a file, a frame or a data set's name."""
    if isinstance(source, pd.DataFrame):
        return source
    return dataset(source) if source in NAMES else pd.read_csv(source, dtype=str, keep_default_na=False)


def find_column(table: pd.DataFrame, name: str, source: str) -> str:
    """The table's own spelling of a column's name."""
    for column in table.columns:
        if str(column).lower() == name.lower():
            return column
    raise NsimError(f"{source} has no column {name!r}.")


def numbers(table: pd.DataFrame, column: str, source: str) -> np.ndarray:
    """A column as float64, NaN where a cell is empty."""
    try:
        return table[column].replace("", np.nan).to_numpy(float, copy=True)
    except ValueError as error:
        raise NsimError(f"{source}, column {column}: {error}.") from error
