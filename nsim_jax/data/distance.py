"""Distances between zones, from their coordinates."""

import numpy as np

EARTH_RADIUS_KM = 6371.0088


def points(xy: np.ndarray, geographic: bool) -> np.ndarray:
    """Positions whose straight-line gaps `from_gaps` turns into distances."""
    if not geographic:
        return xy
    lon, lat = np.radians(xy).T
    return 0.5 * np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])


def from_gaps(gaps: np.ndarray, geographic: bool) -> np.ndarray:
    """In place. The arc sine of the half chord keeps its digits at short range, unlike the law of cosines."""
    if geographic:
        np.arcsin(np.minimum(gaps, 1.0, out=gaps), out=gaps)
        gaps *= 2 * EARTH_RADIUS_KM
    return gaps


def distances(origin_xy: np.ndarray, destination_xy: np.ndarray, geographic: bool) -> np.ndarray:
    """`(origins, destinations)`: great-circle kilometres, or straight lines in the coordinates' unit."""
    start, end = points(origin_xy, geographic).T, points(destination_xy, geographic).T.copy()
    result = np.zeros((len(origin_xy), len(destination_xy)))
    step = max(1, 2**15 // max(len(destination_xy), 1))  # A block stays in the processor's cache.
    for first in range(0, len(result), step):
        block = result[first : first + step]
        for a, b in zip(start, end, strict=True):
            gap = a[first : first + step, None] - b
            block += np.square(gap, out=gap)
        from_gaps(np.sqrt(block, out=block), geographic)
    return result


def pair_distances(
    origin_xy: np.ndarray,
    destination_xy: np.ndarray,
    geographic: bool,
    origin: np.ndarray,
    destination: np.ndarray,
) -> np.ndarray:
    """The same distances for listed pairs of zones."""
    start, end = points(origin_xy, geographic).T, points(destination_xy, geographic).T
    total = np.zeros(len(origin))
    for a, b in zip(start, end, strict=True):
        total += np.square(a[origin] - b[destination])
    return from_gaps(np.sqrt(total, out=total), geographic)
