"""Fischer's three-way bootstrap, as counts over shared data."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Int
from numpy.typing import ArrayLike


class Samples(NamedTuple):
    """How often each item was drawn into each sample. No item is in two of them."""

    train: Int[np.ndarray, "*replicates items"]
    validation: Int[np.ndarray, "*replicates items"]
    test: Int[np.ndarray, "*replicates items"]


def sample_sizes(items: int) -> tuple[int, int, int]:
    """The draws in the training, validation and test samples: a half and two quarters."""
    quarter = items // 4
    return items - 2 * quarter, quarter, quarter


def bootstrap(items: int, seed: int, replicates: ArrayLike) -> Samples:
    """Split the items at random into three parts, then draw each sample with replacement from its own part.

    `replicates` is one replicate's number or an array of them, whose shape leads that of the counts. A
    replicate depends on `items`, `seed` and its own number alone.
    """
    numbers = np.asarray(replicates)
    counts = np.zeros((3, numbers.size, items), np.uint8)
    for row, number in enumerate(numbers.flat):
        # NumPy keeps the streams of RandomState fixed from release to release, and not those of Generator.
        random = np.random.RandomState(np.random.PCG64([seed, number]))
        parts = np.split(random.permutation(items), np.cumsum(sample_sizes(items))[:2])
        for sample, part in enumerate(parts):
            drawn = random.randint(max(len(part), 1), size=len(part), dtype=np.int64)
            counts[sample, row, part] = np.bincount(drawn, minlength=len(part))
    return Samples(*counts.reshape(3, *numbers.shape, items))
