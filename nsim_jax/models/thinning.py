"""A weighted sample that stands for a large table in searches that repeat many times."""

import numpy as np

from nsim_jax.data.flows import ENDS
from nsim_jax.models.cells import Cells, take, zone_sums

MOST_WHOLE = 200_000
SAMPLE_SIZE = 130_000
# A zone's factor is a ratio of two sums over its cells. With fewer cells its bias reaches the coefficients.
CELLS_PER_ZONE = 40


def rough_flows(cells: Cells, cost: np.ndarray) -> np.ndarray:
    """Outflow times inflow times a step function of cost: what flow to expect, without a search."""
    taken, ends = cells.counts > 0, []
    for end, side in cells.groups.items():
        totals, index = cells.totals(end), side.index
        mean = totals / np.maximum(zone_sums(side, cells.counts), 1)
        ends.append((mean / mean.mean() + 0.01)[index])
    rough = ends[0] * ends[1]
    low, high = (
        f(np.broadcast_to(cost, taken.shape), where=taken, initial=at)
        for f, at in ((np.min, np.inf), (np.max, -np.inf))
    )
    band = np.broadcast_to(np.clip((cost - low) * (15.99 / (high - low or 1)), 0, 15).astype(np.int8), taken.shape)
    seen, expected = (np.bincount(band.ravel(), (cells.counts * x).ravel(), 16) for x in (cells.flow, rough))
    rough *= ((seen + 1e-4 * seen.sum()) / (expected + 1e-4 * expected.sum()))[band]
    return rough


def _priority_sample(importance: np.ndarray, size: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The items taken, and the chance of each (Duffield, Lund and Thorup, 2007)."""
    priority = importance / (1 - rng.random(importance.size, np.float32))
    order = np.argpartition(priority, -size - 1)[-size - 1 :]
    threshold, chosen = priority[order[0]], np.sort(order[1:])
    return chosen, np.clip(importance[chosen] / threshold, 1e-12, 1) if threshold else np.ones(size)


def thinned(cells: Cells, rough: np.ndarray, seed: int) -> tuple[Cells, np.ndarray]:
    """The cells that matter most and a sample of the rest, weighted so that every sum stays unbiased.

    Where one side has far more zones, as with homes and shops, those zones are sampled first. Returns `rough`
    for the same cells too.
    """
    fewer, more = sorted(ENDS, key=lambda end: (cells.groups[end].prior.size, end == "origin"))
    size = max(SAMPLE_SIZE, CELLS_PER_ZONE * cells.groups[fewer].prior.size)
    if cells.flow.size <= max(MOST_WHOLE, size):
        return cells, rough
    rng, shape, zone = np.random.default_rng(seed), cells.flow.shape, cells.groups[more].index
    totals = cells.totals(more)
    root = np.sqrt(totals + 0.01 * totals.mean())
    zone_chance = np.ones(len(totals))
    if not (all_zones := len(totals) <= size // CELLS_PER_ZONE):
        taken, chance = _priority_sample(root, size // CELLS_PER_ZONE, rng)
        zone_chance[:], zone_chance[taken] = np.inf, chance
    # Small zones get more than their share, so that each has enough cells to set its factor by.
    importance = (cells.flow + rough) * (cells.counts > 0)
    importance /= (root * zone_chance)[zone]
    chosen, chance = _priority_sample(importance.ravel(), size, rng)

    inputs, flow, counts, rough, zone = take((cells.inputs, cells.flow, cells.counts, rough, zone), shape, chosen)
    groups, zones = (
        {end: side._replace(index=take(side.index, shape, chosen)) for end, side in sides.items()}
        for sides in (cells.groups, cells.zones)
    )
    chance = chance * zone_chance[zone]
    return Cells(inputs, flow, counts / chance, groups, zones, np.minimum(chance, 1), all_zones), rough
