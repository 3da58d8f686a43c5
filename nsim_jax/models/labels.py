"""Naming cells in messages."""

import numpy as np

from nsim_jax.data.flows import Flows
from nsim_jax.errors import first_few


def name_pairs(flows: Flows, chosen: np.ndarray) -> str:
    cells = np.flatnonzero(np.broadcast_to(chosen, flows.shape))
    origin, destination = (np.broadcast_to(i, flows.shape).flat[cells[:5]] for i in (flows.origin, flows.destination))
    names = (f"{flows.origins[i]} to {flows.destinations[j]}" for i, j in zip(origin, destination, strict=True))
    return first_few(names, len(cells))


def name_zones(flows: Flows, side: str, chosen: np.ndarray) -> str:
    """The zones at the `origin` or `destination` end of the chosen cells."""
    index, chosen = np.broadcast_arrays(getattr(flows, side), chosen)
    return first_few(getattr(flows, f"{side}s")[np.unique(index[chosen])])
