"""A model's decay with cost, as a table."""

from typing import Any

import numpy as np
import pandas as pd

from nsim_jax.api.intervals import interval
from nsim_jax.api.summary import number
from nsim_jax.errors import NsimError
from nsim_jax.models.model import Model, Weights
from nsim_jax.models.profile import Profile
from nsim_jax.models.response import log_decay

_POINTS = 60
_STEP = 0.005


def _fitted_costs(model: Model, profile: Profile) -> np.ndarray:
    low, high = profile.ranges[next(str(term.column) for term in model.terms if term.role == "cost")]
    return np.geomspace(low, high, _POINTS) if low > 0 else np.linspace(low, high, _POINTS + 1)[1:]


def decay_curve(model: Model, profile: Profile, costs: Any, level: float) -> pd.DataFrame:
    if model.kind == "radiation":
        raise NsimError("The radiation model has no decay curve: it depends on cost only through its order.")
    costs = _fitted_costs(model, profile) if costs is None else np.atleast_1d(np.asarray(costs, float))
    if not (np.isfinite(costs) & (costs > 0)).all():
        raise NsimError("A decay curve takes costs above zero.")
    around = np.r_[profile.median_cost, np.outer(np.exp([0, _STEP, -_STEP]), costs).ravel()]

    def curves(weights: Weights | None) -> np.ndarray:
        if weights is None:
            return np.zeros((0, 2, len(costs)))
        with np.errstate(divide="ignore", invalid="ignore"):
            values = log_decay(model, weights, profile.trips, around)
        at, above, below = np.split(values[:, 1:] - values[:, :1], 3, 1)
        return np.stack([np.exp(np.minimum(at, 700)), (above - below) / (2 * _STEP)], 1)

    estimate = curves(model.weights)[0]
    low, high = interval(estimate, curves(model.replicates), level)
    columns = {"cost": costs}
    for k, name in enumerate(("decay", "elasticity")):
        columns |= {name: estimate[k], f"{name}_low": low[k], f"{name}_high": high[k]}
    return pd.DataFrame(columns)


def rising_note(model: Model, profile: Profile) -> list[str]:
    if model.kind == "radiation":
        return []
    costs = _fitted_costs(model, profile)
    with np.errstate(divide="ignore", invalid="ignore"):
        curve = log_decay(model, model.weights, profile.trips, costs)[0]
    edges = np.flatnonzero(np.diff(np.r_[False, np.diff(curve) > 0, False])).reshape(-1, 2)
    spans = [f"from {number(costs[a])} to {number(costs[b])}" for a, b in edges if curve[b] - curve[a] > 0.02]
    if not spans:
        return []
    return [f"The fitted flow rises with cost {' and '.join(spans)}. A scenario that cuts such costs loses flow there."]
