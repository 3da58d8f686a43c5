"""A table's observed and predicted flows, side by side."""

from typing import Any, NamedTuple

import numpy as np

from nsim_jax.api.fitted import Fit
from nsim_jax.data.flows import Flows
from nsim_jax.errors import NsimError


class Agreement(NamedTuple):
    flows: Flows
    observed: np.ndarray
    """For each cell; NaN where unknown or censored, so that the plots cover the same pairs as the metrics."""
    predicted: np.ndarray

    def known(self) -> np.ndarray:
        known = ~np.isnan(self.observed)
        if not self.observed.max(where=known, initial=0):
            raise NsimError(f"{self.flows.source} has no observed flow to set against the predictions.")
        return known

    def at(self, values: np.ndarray, cells: np.ndarray) -> np.ndarray:
        return np.broadcast_to(values, self.flows.shape)[cells]


def agreement(fit: Fit | Agreement, data: Any = None) -> Agreement:
    """Predict `data`, by default the fitted table. An `Agreement` passes through: a page predicts once."""
    if isinstance(fit, Agreement):
        return fit
    if data is None and fit.flows is None:
        raise NsimError("A loaded model holds no table. Give the plot one, as `data`.")
    flows = fit.predictor.read(fit.flows if data is None else data, {})
    observed = flows.observed()
    if fit.model.censored_below:
        observed[observed < fit.model.censored_below] = np.nan
    return Agreement(flows, observed, fit.predictor.predict(flows, [])[1])
