"""The neural model's own validation: whole zones held out from the flows that it was given."""

from dataclasses import dataclass

import jax
import numpy as np

from nsim_jax.core.loss import censored_poisson
from nsim_jax.data.flows import ENDS
from nsim_jax.models.cells import Cells, zone_sums
from nsim_jax.models.settings import Settings

FOLDS = 4
_LEAST_ZONES = 8
_LEAST_PAIRS = 50
_censored = jax.jit(censored_poisson, static_argnums=1)


def expected_if_censored(flow: np.ndarray, predicted: np.ndarray, below: int) -> np.ndarray:
    """Each flow as observed, or for a censored one its expectation."""
    return np.where(flow > 0, flow, predicted - _censored(predicted, below)[1]) if below else flow


@dataclass(frozen=True)
class Folds:
    cells: Cells
    end: str
    of_cell: np.ndarray
    """-1 throughout where the table is too small to hold anything out."""
    enough: bool
    censored_below: int

    @classmethod
    def of(cls, cells: Cells, settings: Settings) -> "Folds":
        observed = cells.counts * cells.flow
        totals = {end: zone_sums(side, observed) for end, side in cells.zones.items()}
        usable = [end for end in ENDS if np.count_nonzero(totals[end]) >= _LEAST_ZONES]
        end = settings.constraint if settings.constraint in usable else (*usable, "origin")[0]
        enough = bool(usable) and np.count_nonzero(cells.counts) >= _LEAST_PAIRS
        # Dealt out in order of flow, so that the few large zones fall in different folds.
        fold = np.empty(len(totals[end]), np.int32)
        rounds = np.tile(np.arange(FOLDS), (len(fold) // FOLDS + 1, 1))
        dealt = np.random.default_rng(settings.seed).permuted(rounds, axis=1).ravel()[: len(fold)]
        fold[np.argsort(-totals[end], kind="stable")] = dealt if enough else -1
        return cls(cells, end, fold[cells.zones[end].index], bool(enough), settings.censored_below)

    def losses(self, log_flow: np.ndarray) -> np.ndarray:
        """Each candidate's loss on each held-out zone, from log flows `(starts, folds, candidates, *cells)`."""
        averaged = log_flow.mean(0)
        return np.array([self._zone_losses(np.choose(self.of_cell, averaged[:, k])) for k in range(averaged.shape[1])])

    def _zone_losses(self, log_flow: np.ndarray) -> np.ndarray:
        cells, group, zone = self.cells, self.cells.groups[self.end], self.cells.zones[self.end]
        index, below = group.index, self.censored_below
        log_flow = np.where(cells.counts > 0, log_flow.astype(float), -np.inf)
        predicted, flow = np.exp(np.maximum(log_flow - log_flow.max(), -300)), cells.flow
        for _ in range(10 if below else 1):  # censored totals are found by turns with the flows that they hide
            total, summed = (zone_sums(group, cells.counts * x) for x in (flow, predicted))
            predicted = predicted * (total / np.maximum(summed, 1e-300))[index]
            flow = expected_if_censored(cells.flow, predicted, below)
        each = predicted - cells.flow * np.log(np.maximum(predicted, 1e-300))
        if below:
            each = np.where(cells.flow > 0, each, _censored(predicted, below)[0])
        return zone_sums(zone, cells.counts * each)


def plausibility(losses: np.ndarray) -> np.ndarray:
    """The weight of each candidate, by how many standard errors its loss lies above the best one's.

    A few large zones dominate the loss, so taking the best candidate alone would mostly follow noise.
    """
    losses = np.nan_to_num(losses, nan=1e100, posinf=1e100)
    excess = losses - losses[losses.sum(1).argmin()]
    error = excess.std(1) * np.sqrt(excess.shape[1])
    weight = np.exp(-0.5 * np.minimum(excess.sum(1) / np.maximum(error, 1e-100), 30) ** 2)
    # One zone's vast loss makes its own standard error, and must not pass for noise.
    weight *= excess.sum(1) <= max(np.median(excess.sum(1)) * 10, 0)
    return weight / weight.sum()
