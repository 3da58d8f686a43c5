"""How attraction responds to each input, read from the model itself, so that it serves every kind."""

import numpy as np
from jaxtyping import Array

from nsim_jax.core.arrays import xp
from nsim_jax.core.attraction import Attraction, Inputs
from nsim_jax.models.allocation import effort
from nsim_jax.models.cells import CONSTRAINED
from nsim_jax.models.model import Model, Weights
from nsim_jax.run.programs import run_each

_STEP = 0.01


def _mean_over_trips(shared: tuple[Attraction, Array], weights: Array) -> Array:
    attraction, terms = shared
    return attraction(weights, Inputs(tuple(terms), xp.zeros(terms.shape[1:]))).mean(-1)


def _mean_log_attraction(model: Model, weights: Weights, terms: np.ndarray) -> np.ndarray:
    """From term values `(terms, variants, trips)` to `(replicates, variants)`."""
    cells = effort(weights, terms[0].size)
    return run_each(_mean_over_trips, (model.attraction, terms), np.atleast_2d(weights.attraction), cells=cells)


def log_decay(model: Model, weights: Weights, trips: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """The typical trips' mean log attraction, had they all each of these costs. `trips` holds term values."""
    terms = np.repeat(trips[:, None], len(costs), 1)
    for k, term in enumerate(model.terms):
        if term.role == "cost":
            terms[k] = term.transform(costs)[:, None] * (1 if term.origin is None else trips[k] != 0)
    return _mean_log_attraction(model, weights, terms)


def elasticities(model: Model, weights: Weights, trips: np.ndarray) -> dict[str, np.ndarray]:
    """The typical trips' mean slope of log attraction in each term, named as a gravity coefficient would be."""
    absorbed = {"intercept", *(f"{end}_size" for end in CONSTRAINED[model.constraint])}
    variants: dict[str, np.ndarray] = {}
    for k, term in enumerate(model.terms):
        if term.role in absorbed or term.beyond or np.isinf(term.scale):
            continue
        # Cost and size give an elasticity even where they enter without a logarithm.
        proportional = not term.log and term.role not in ("covariate", "intrazonal")
        change = variants.setdefault(f"log({term.column})" if proportional else term.name, np.zeros_like(trips))
        change[k] = trips[k] + term.centre / term.scale if proportional else 1 / term.scale
    if not variants:
        return {}
    steps = np.stack(list(variants.values()), 1) * _STEP
    steps /= (length := np.maximum(abs(steps).max((0, 2)) / _STEP, 1e-300))[:, None]
    up, down = np.split(_mean_log_attraction(model, weights, trips[:, None] + np.hstack([steps, -steps])), 2, 1)
    return dict(zip(variants, ((up - down) * length / (2 * _STEP)).T, strict=True))
