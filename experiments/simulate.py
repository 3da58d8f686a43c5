"""Simulated flows for the benchmarks and the coverage experiment."""

import numpy as np
import pandas as pd


def tanner(distance):
    return -1.2 * np.log(distance) - 0.004 * distance


def zone_table(zones, seed):
    """Zones scattered over a square of 500 km, with log-normal sizes."""
    rng = np.random.default_rng(seed)
    x, y = rng.uniform(0, 500, (2, zones))
    codes = [f"Z{k:05}" for k in range(zones)]
    return pd.DataFrame({"zone": codes, "x": x, "y": y, "population": rng.lognormal(10, 1, zones).round()})


def expected_rows(zones, rows, log_decay, outflow):
    """Distances and origin-constrained expected flows from some of the zones to all of them."""
    x, y, size = (zones[name].to_numpy() for name in ("x", "y", "population"))
    distance = np.hypot(x[rows, None] - x, y[rows, None] - y)
    attraction = (distance > 0) * size**0.8 * np.exp(log_decay(np.where(distance > 0, distance, 1)))
    return distance, attraction * (outflow * size[rows] / size.mean() / attraction.sum(1))[:, None]


def draw(expected, noise, rng):
    """Poisson counts around means that vary by the share `noise`."""
    return rng.poisson(expected * (rng.gamma(noise**-2, noise**2, expected.shape) if noise else 1))


def flow_table(count, seed=0, log_decay=tanner, noise=0.5, mean_flow=50):
    """Every pair of different zones, with a column `expected`."""
    zones = zone_table(count, seed)
    distance, expected = expected_rows(zones, np.arange(count), log_decay, mean_flow * count)
    origin, destination = np.nonzero(distance)
    return pd.DataFrame(
        {
            "origin": zones["zone"].array[origin],
            "destination": zones["zone"].array[destination],
            "flow": draw(expected, noise, np.random.default_rng([seed, 1]))[origin, destination],
            "distance": distance[origin, destination],
            "origin_size": zones["population"].to_numpy()[origin],
            "destination_size": zones["population"].to_numpy()[destination],
            "expected": expected[origin, destination],
        }
    )


def sparse_tables(count, seed=0):
    """The flows above zero, as official tables list them, and the zone table."""
    zones, rng, parts = zone_table(count, seed), np.random.default_rng([seed, 1]), []
    for rows in np.array_split(np.arange(count), count // 500 + 1):
        flow = draw(expected_rows(zones, rows, tanner, 100)[1], 0.5, rng)
        origin, destination = np.nonzero(flow)
        codes = {"origin": zones["zone"].array[rows[origin]], "destination": zones["zone"].array[destination]}
        parts.append(pd.DataFrame(codes | {"flow": flow[origin, destination]}))
    return pd.concat(parts, ignore_index=True), zones
