"""Small simulated tables, and brute-force oracles. Most tests share one shape, so programs compile once."""

import numpy as np
import pandas as pd

ZONES = 14


def table(zones=ZONES, seed=0, noise=0.3, level=200, log_decay=lambda d: -1.3 * np.log(d)):
    rng = np.random.default_rng(seed)
    xy, size = rng.uniform(0, 100, (zones, 2)), rng.lognormal(5, 0.7, zones)
    i, j = np.nonzero(~np.eye(zones, dtype=bool))
    distance = np.hypot(*(xy[i] - xy[j]).T) + 1
    expected = size[i] ** 0.9 * size[j] ** 0.8 * np.exp(log_decay(distance))
    expected *= level / expected.mean()
    codes = np.array([f"Z{k:03}" for k in range(zones)])
    return pd.DataFrame(
        {
            "origin": codes[i],
            "destination": codes[j],
            "flow": rng.poisson(expected * rng.lognormal(-(noise**2) / 2, noise, len(i))).astype(float),
            "distance": distance,
            "origin_size": size[i],
            "destination_size": size[j],
            "expected": expected,
        }
    )


def dummy_poisson(frame, columns, effects, weights=1.0):
    """Coefficients and fitted flows of a Poisson regression with explicit dummies, by plain IRLS."""
    dummies = [pd.get_dummies(frame[name]).to_numpy(float) for name in effects]
    x, y = np.column_stack([*columns, *dummies]), frame["flow"].to_numpy()
    eta = np.log((y + y.mean()) / 2)
    for _ in range(40):
        root = np.sqrt(np.exp(eta) * weights)
        coef = np.linalg.lstsq(x * root[:, None], (eta + y / np.exp(eta) - 1) * root, rcond=1e-12)[0]
        eta = x @ coef
    return coef[: len(columns)], np.exp(eta)


def furness(frame, attraction, origin_total, destination_total):
    flow = pd.Series(np.asarray(attraction, float), frame.index)
    for _ in range(300):
        flow = flow * frame["destination"].map(destination_total / flow.groupby(frame["destination"]).sum())
        flow = flow * frame["origin"].map(origin_total / flow.groupby(frame["origin"]).sum())
    return flow.to_numpy()


def sums(frame, end, values):
    return pd.Series(np.asarray(values), frame.index).groupby(frame[end]).sum()
