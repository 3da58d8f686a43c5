"""The radiation model of Simini, González, Maritan and Barabási (2012)."""

import numpy as np

from nsim_jax.data.flows import Flows


def _nearer_size(cost: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Along the last axis, the summed size of the entries that cost strictly less."""
    order = np.argsort(cost, axis=-1)
    cost, size = (np.take_along_axis(x, order, -1) for x in (cost, size))
    before = np.cumsum(size, -1) - size
    tied = np.diff(cost, axis=-1, prepend=-np.inf) == 0
    nearer = np.empty_like(before)
    np.put_along_axis(nearer, order, np.maximum.accumulate(np.where(tied, 0, before), -1), -1)
    return nearer


def radiation(flows: Flows, cost: np.ndarray, origin_size: np.ndarray, size: np.ndarray) -> np.ndarray:
    """`m^2 n / ((m + s)(m + n + s))`, where `s` is the size of the origin's nearer destinations."""
    away = flows.possible
    if flows.same_zones:  # an origin's own size is m, and must not count again in s
        own = flows.destinations.get_indexer(flows.origins)
        away = away & (own[flows.origin] != flows.destination)
    costs, sizes = np.where(flows.possible, cost, 0), np.where(away, size, 0)
    if len(flows.shape) == 3:
        nearer = _nearer_size(costs, sizes)
    else:
        starts = np.flatnonzero(np.diff(flows.period * len(flows.origins) + flows.origin)) + 1
        nearer = np.concatenate(list(map(_nearer_size, np.split(costs, starts), np.split(sizes, starts))))
    with np.errstate(invalid="ignore"):
        share = origin_size / (origin_size + nearer) * size / (origin_size + size + nearer)
    return np.nan_to_num(origin_size * share)
