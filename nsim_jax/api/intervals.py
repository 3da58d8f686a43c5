"""Bootstrap intervals."""

from numbers import Real

import numpy as np

from nsim_jax.errors import NsimError
from nsim_jax.models.model import Model

_FEWEST_REPLICATES = 19
"""With fewer, even the least and the greatest draw span under 90%."""
_NO_REPLICATES = (
    "This model has no bootstrap replicates, so the intervals are empty. "
    "Fit it with --replicates 60 (in Python, replicates=60)."
)


def interval_notes(model: Model) -> list[str]:
    """Why the intervals are empty or too narrow, if they are."""
    if model.replicates is None:
        return [_NO_REPLICATES]
    few = len(model.replicates.attraction) < _FEWEST_REPLICATES
    return [f"With under {_FEWEST_REPLICATES} replicates, a 90% interval is too narrow. 60 is usual."] * few


def interval(estimate: np.ndarray, replicates: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray]:
    """Percentiles over the leading axis, stretched to hold the estimate. NaN without replicates."""
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise NsimError(f"level is {level!r}; give a share between 0 and 1, such as 0.9.")
    if not len(replicates):
        return np.full(np.shape(estimate), np.nan), np.full(np.shape(estimate), np.nan)
    # The k-th of n ordered draws leaves k / (n + 1) below it; NumPy's default would cover 87% with 60 draws.
    ordered, count = np.sort(np.ascontiguousarray(np.moveaxis(replicates, 0, -1))), len(replicates)
    at = np.clip((count + 1) * np.array([1 - level, 1 + level]) / 2 - 1, 0, count - 1)
    low, high = (ordered[..., int(k)] * (1 - k % 1) + ordered[..., int(np.ceil(k))] * (k % 1) for k in at)
    return np.minimum(low, estimate), np.maximum(high, estimate)
