"""The paper's equations in plain NumPy and float64, and a small table to try them on."""

import numpy as np
import pandas as pd

QUICK = {"hidden": 2, "replicates": 4, "patience": 300, "max_steps": 2000}


def small_table(zones=7, seed=0):
    random = np.random.default_rng(seed)
    place, size = random.uniform(0, 100, (zones, 2)), random.lognormal(3, 0.7, zones)
    origin, destination = np.nonzero(~np.eye(zones, dtype=bool))
    distance = 5 + np.linalg.norm(place[origin] - place[destination], axis=1)
    flow = random.poisson(10 * size[origin] * size[destination] / distance).astype(float)
    zones = {"origin": [f"z{k:02d}" for k in origin], "destination": [f"z{k:02d}" for k in destination]}
    return pd.DataFrame(zones | {"flow": flow, "distance": distance, "destination_size": size[destination]})


def scaled(values):
    return 0.1 + 0.8 * (values - values.min()) / (values.max() - values.min())


def share_out(frame, attraction):
    """Each origin's total, in proportion to the attraction of its rows."""
    groups = [frame[name] for name in ("period", "origin") if name in frame]
    summed = pd.Series(attraction, frame.index).groupby(groups).transform("sum")
    return (frame["flow"].groupby(groups).transform("sum") * attraction / summed).to_numpy()


def predicted(weights, frame):
    size, distance = scaled(frame["destination_size"].to_numpy()), scaled(frame["distance"].to_numpy())
    attraction = sum(gamma * size**b1 * distance**b2 for b1, b2, gamma in np.asarray(weights, float).T)
    return share_out(frame, attraction)


def loss(weights, frame, counts):
    mu = predicted(weights, frame)
    return np.sum(counts * (mu - frame["flow"].to_numpy() * np.log(mu)))


def klic(flow, mu, counts):
    y, mu = np.repeat(np.asarray(flow), counts), np.repeat(mu, counts)
    return sum(p * np.log(p / q) for p, q in zip(y / y.sum(), mu / mu.sum(), strict=True) if p > 0)


def slope(function, weights, h=1e-5):
    moves = h * np.eye(weights.size).reshape(-1, *weights.shape)
    return np.reshape([(function(weights + m) - function(weights - m)) / (2 * h) for m in moves], weights.shape)


def alopex_path(weights, function, delta, uniforms):
    path, losses, temperature, sizes = [weights], [function(weights)], 1000.0, []
    correlation = np.zeros_like(weights)
    for uniform in uniforms:
        chance_down = 1 / (1 + np.exp(-correlation / temperature))
        path.append(path[-1] + delta * np.sign(uniform - chance_down))
        losses.append(function(path[-1]))
        correlation = (path[-1] - path[-2]) * (losses[-1] - losses[-2])
        sizes.append(abs(correlation))
        if len(sizes) == 10:
            temperature, sizes = np.mean(sizes), []
    return np.array(path[1:])
