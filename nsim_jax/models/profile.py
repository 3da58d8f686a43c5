"""What a fit keeps of its table: metrics, totals, the range of each input and a few typical trips."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Array

from nsim_jax.core import metrics
from nsim_jax.data.flows import ENDS, Flows
from nsim_jax.models.allocation import pairs_of, predicted_flows, setting_of
from nsim_jax.models.cells import take
from nsim_jax.models.model import Model
from nsim_jax.models.terms import SIZES, Term, raw_values
from nsim_jax.models.totals import Totals, flow_sums, observed_flows
from nsim_jax.run.programs import run_once

_TRIPS = 100


class Profile(NamedTuple):
    pairs: int
    metrics: dict[str, float]
    totals: Totals | None
    ranges: dict[str, list[float]]
    """By term, the least and greatest value of its column."""
    trips: np.ndarray
    """Term values `(terms, trips)` of pairs taken in proportion to their flow."""
    median_cost: float


def _measure(flow: Array, predicted: Array, cost: Array, counts: Array) -> dict[str, Array]:
    counts = counts.astype(flow.dtype)
    scores = {
        m.__name__: m(flow, predicted, counts)
        for m in (metrics.klic, metrics.cpc, metrics.srmse, metrics.r2, metrics.deviance)
    }
    return scores | {
        "mean_cost_observed": metrics.mean_cost(flow, cost, counts),
        "mean_cost_predicted": metrics.mean_cost(predicted, cost, counts),
    }


def cost_of(flows: Flows) -> np.ndarray:
    """Each cell's cost, zero where it has none."""
    cost = raw_values(Term("cost", "cost"), flows)
    return np.where(np.isfinite(cost), cost, 0)


def scored(model: Model, observed: np.ndarray) -> np.ndarray:
    """The cells whose flow was seen."""
    return observed > 0 if model.censored_below else ~np.isnan(observed)


def measure(flows: Flows, observed: np.ndarray, predicted: np.ndarray, counts: np.ndarray) -> dict[str, float]:
    scores = run_once(_measure, np.fmax(observed, 0), predicted, cost_of(flows), counts, cells=observed.size)
    order = ("klic", "cpc", "srmse", "r2", "deviance", "mean_cost_observed", "mean_cost_predicted")
    return {name: float(scores[name]) for name in order}


def input_ranges(model: Model, flows: Flows, used: np.ndarray) -> dict[str, list[float]]:
    ranges = {}
    measured = {t.column: t for t in model.terms if t.role in ("cost", "covariate", *SIZES) and t.level is None}
    for column, term in measured.items():
        values = np.broadcast_to(raw_values(term, flows), flows.shape)
        taken = used & ~flows.intrazonal if term.role == "cost" and flows.intrazonal is not None else used
        ranges[str(column)] = [
            float(values.min(where=taken, initial=np.inf)),
            float(values.max(where=taken, initial=-np.inf)),
        ]
    return ranges


def profile_of(model: Model, flows: Flows) -> Profile:
    pairs = pairs_of(model, flows)
    sums, known = flow_sums(model, flows, pairs)
    scores, totals, used = {}, None, pairs.open
    weight = used
    if np.nansum(sums.origin) > 0:
        observed = observed_flows(flows, model.censored_below)
        setting = setting_of(model, flows, pairs, {end: np.nan_to_num(getattr(sums, end)) for end in ENDS}, known)
        predicted = predicted_flows(model, flows, setting)
        scores = measure(flows, observed, predicted, scored(model, observed))
        totals, used, weight = Totals.of(flows, predicted, known), known & used, np.fmax(observed, 0)
    if flows.intrazonal is not None and (weight * ~flows.intrazonal).any():
        weight = weight * ~flows.intrazonal
    running = np.cumsum(weight, dtype=float)
    typical = np.searchsorted(running, running[-1] * (np.arange(_TRIPS) + 0.5) / _TRIPS)
    terms, cost = take((pairs.inputs.terms, raw_values(Term("cost", "cost"), flows)), flows.shape, typical)
    count = int(known.sum()) if scores else int(used.sum())
    return Profile(
        count,
        scores,
        totals,
        input_ranges(model, flows, used),
        np.array(terms, float),
        float(np.median(cost)),
    )
