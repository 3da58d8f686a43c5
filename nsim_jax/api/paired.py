"""Paired differences between two models' scores on the same replicates."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtr, stdtrit


class PairedDifference(NamedTuple):
    """The mean of `first - second`. With fewer than two replicates the interval and `p_value` are NaN."""

    difference: float
    low: float
    high: float
    p_value: float
    """Two-sided, for no difference."""
    share_lower: float
    """The share of replicates in which the first score is the lower."""
    replicates: int
    """Those in which both scores are finite; the others are left out."""


def paired_difference(
    first: ArrayLike, second: ArrayLike, test_to_train: float, level: float = 0.95
) -> PairedDifference:
    """Compare two vectors of scores, one entry for each replicate.

    Replicates reuse one table, so their differences are correlated and a plain t interval is far too narrow.
    Nadeau and Bengio (2003) replace its variance factor `1 / n` with `1 / n + test_to_train`, where
    `test_to_train` is the size of a test sample over that of the data the models were fitted on.
    """
    first, second = np.asarray(first, float), np.asarray(second, float)
    both = np.isfinite(first) & np.isfinite(second)
    differences = first[both] - second[both]
    count = len(differences)
    if count == 0:
        return PairedDifference(np.nan, np.nan, np.nan, np.nan, np.nan, 0)
    mean, share_lower = float(differences.mean()), float((differences < 0).mean())
    if count == 1:
        return PairedDifference(mean, np.nan, np.nan, np.nan, share_lower, 1)
    error = float(np.sqrt(differences.var(ddof=1) * (1 / count + test_to_train)))
    margin = float(stdtrit(count - 1, (1 + level) / 2)) * error
    p_value = float(2 * stdtr(count - 1, -abs(mean) / error)) if error > 0 else float(mean == 0)
    return PairedDifference(mean, mean - margin, mean + margin, p_value, share_lower, count)
