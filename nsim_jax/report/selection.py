"""Choosing the few rows that a plot can show, without sorting millions."""

import numpy as np
import pandas as pd

from nsim_jax.data.flows import ENDS

ROUNDING = 1e-6


def largest(values: np.ndarray, count: int) -> np.ndarray:
    """The positions of up to `count` values above zero, largest first."""
    at = np.flatnonzero(values > 0)
    if len(at) > count:
        at = at[np.argpartition(-values[at], count)[:count]]
    return at[np.argsort(-values[at], kind="stable")]


def moved(table: pd.DataFrame, count: int) -> pd.DataFrame:
    """The rows of a scenario's table that change most, and by more than rounding."""
    size = abs(table["change"].to_numpy())
    return table.iloc[largest(size * (size > ROUNDING * table["base"].to_numpy()), count)]


def over_periods(table: pd.DataFrame) -> pd.DataFrame:
    """A scenario's table summed over its periods. Intervals do not add up, so they are dropped."""
    if "period" not in table:
        return table
    ends = [end for end in ENDS if end in table]
    return table.groupby(ends, sort=False, as_index=False)[["base", "change"]].sum()
