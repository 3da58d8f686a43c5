"""The settings and results that Fischer (2002) prints, and the checks on ours."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from nsim_jax.errors import NsimError, check_choice, check_count

METHODS = ("gradient", "alopex", "hybrid")
HIDDEN = (2, 4, 6, 8, 10, 12, 14)
REPLICATES = 60
PATIENCE = 40_000
MAX_STEPS = 400_000
"""The paper sets no limit, but some descents improve on validation by ever less, without end."""
MOST_HIDDEN = 64
PAIRS, TOTAL_FLOW = 992, 8511.7556
"""Of the paper's table; the flows are erlangs."""

STEP_GRIDS = {
    "gradient": (2.5e-6, 5e-6, 1e-5, 2.5e-5, 5e-5, 1e-4, 2.5e-4),
    "alopex": (0.0005, 0.001, 0.0025, 0.005, 0.0075, 0.01, 0.025, 0.05, 0.1),
}
STEP_GRIDS["hybrid"] = STEP_GRIDS["alopex"]
HYBRID_STEP = 0.05


class PublishedRow(NamedTuple):
    """Mean KLIC over 60 replicates, and its standard deviation."""

    step: float
    train: float
    train_sd: float
    validation: float
    validation_sd: float
    test: float
    test_sd: float


TABLE_1 = {
    ("gradient", 2): PublishedRow(1e-5, 0.2105, 0.0540, 0.2230, 0.0911, 0.2262, 0.0812),
    ("gradient", 4): PublishedRow(1e-5, 0.2109, 0.0541, 0.2229, 0.0909, 0.2262, 0.0806),
    ("gradient", 6): PublishedRow(1e-5, 0.2125, 0.0551, 0.2231, 0.0895, 0.2271, 0.0796),
    ("gradient", 8): PublishedRow(1e-5, 0.2129, 0.0553, 0.2230, 0.0879, 0.2279, 0.0796),
    ("gradient", 10): PublishedRow(5e-6, 0.2120, 0.0543, 0.2243, 0.0887, 0.2273, 0.0811),
    ("gradient", 12): PublishedRow(2.5e-5, 0.2131, 0.0560, 0.2254, 0.0893, 0.2283, 0.0826),
    ("gradient", 14): PublishedRow(5e-6, 0.2122, 0.0547, 0.2260, 0.0894, 0.2275, 0.0803),
    ("alopex", 2): PublishedRow(0.01, 0.1927, 0.0522, 0.1968, 0.0776, 0.2120, 0.0698),
    ("alopex", 4): PublishedRow(0.01, 0.1853, 0.0460, 0.1897, 0.0754, 0.2035, 0.0690),
    ("alopex", 6): PublishedRow(0.025, 0.1883, 0.0483, 0.1902, 0.0725, 0.2048, 0.0708),
    ("alopex", 8): PublishedRow(0.025, 0.1868, 0.0505, 0.1888, 0.0732, 0.2049, 0.0707),
    ("alopex", 10): PublishedRow(0.025, 0.1874, 0.0485, 0.1897, 0.0734, 0.2045, 0.0691),
    ("alopex", 12): PublishedRow(0.01, 0.1866, 0.0483, 0.1909, 0.0731, 0.2019, 0.0684),
    ("alopex", 14): PublishedRow(0.025, 0.1899, 0.0504, 0.1924, 0.0747, 0.2065, 0.0689),
}


def default_step(method: str, hidden: int) -> float:
    """Table 1's step for the nearest number of hidden units."""
    if method == "hybrid":
        return HYBRID_STEP
    return TABLE_1[method, min(HIDDEN, key=lambda listed: abs(listed - hidden))].step


def check_settings(method: str, hidden: int, step: ArrayLike | None, seed: int, patience: int, max_steps: int) -> None:
    check_choice("method", method, METHODS)
    check_count("hidden", hidden, 1, MOST_HIDDEN)
    check_count("seed", seed, 0, 2**32 - 1)
    check_count("patience", patience, 1, 10**9)
    check_count("max_steps", max_steps, 1, 10**9)
    sizes = np.asarray(1 if step is None else step)
    if sizes.dtype.kind not in "fiu" or not (np.isfinite(sizes) & (sizes > 0)).all():
        raise NsimError(f"step is {step!r}; give a number above zero, such as 1e-5 for gradient or 0.01 for alopex.")
