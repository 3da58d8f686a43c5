"""A fit's bootstrap replicates: Poisson counts over shared data, drawn where they are used."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from nsim_jax.core.arrays import Leaf
from nsim_jax.core.effects import Sides
from nsim_jax.models.cells import Cells
from nsim_jax.models.settings import CLUSTERS, Settings
from nsim_jax.run.workers import batch_size_for

_POISSON_CDF = np.cumsum(np.exp(-1) / np.cumprod([1, *range(1, 9)])).astype(np.float32)


class Resampler(NamedTuple):
    seed: Leaf
    clusters: Sides
    """Zones whose pairs are drawn together; with none, each pair is drawn alone."""
    chance: Leaf

    @classmethod
    def of(cls, cells: Cells, settings: Settings) -> "Resampler":
        clusters = tuple(cells.zones[end] for end in CLUSTERS[settings.cluster])
        return cls(np.uint32(settings.seed), clusters, cells.chance)

    def counts(self, counts: Array, replicate: Array) -> Array:
        """`counts` as drawn for one replicate. A negative number stands for the data as they are."""
        key = jax.random.fold_in(jax.random.key(self.seed), abs(replicate))

        def draw(stream: int, shape: tuple[int, ...]) -> Array:
            uniform = jax.random.uniform(jax.random.fold_in(key, stream), shape, jnp.float32)
            return sum((uniform > edge for edge in _POISSON_CDF), jnp.zeros((), counts.dtype))

        drawn = jnp.ones((), counts.dtype) if self.clusters else draw(0, counts.shape)
        for stream, side in enumerate(self.clusters):
            drawn = drawn * side.at_cells(draw(stream, side.prior.shape))
        if self.chance is not None and not self.clusters:
            # A sampled cell stands for 1 / chance independent ones, whose mean count varies less.
            drawn = 1 + jnp.sqrt(self.chance) * (drawn - 1)
        return counts * jnp.where(replicate < 0, 1, drawn)


def fits_at_once(count: int, cells: Cells, weights: int) -> int:
    return batch_size_for(count, 8 * cells.flow.size * (weights + 8))
