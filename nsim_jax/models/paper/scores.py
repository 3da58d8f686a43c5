"""KLIC on the three samples, in double precision: of the exact paper's model, and of gravity beside it."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from nsim_jax.core.constraints import origin_constrained
from nsim_jax.core.loss import poisson_loss
from nsim_jax.core.metrics import klic
from nsim_jax.core.product_units import INPUT_RANGE
from nsim_jax.core.resampling import Samples
from nsim_jax.models.paper.objective import Table, predicted_flows
from nsim_jax.models.paper.table import Layout
from nsim_jax.run.batches import DEFAULT_RUN, map_members
from nsim_jax.run.options import RunOptions
from nsim_jax.run.workers import batch_size_for
from nsim_jax.search import scoring

GRAVITY_TERMS = {"power": 2, "tanner": 3}
"""How many of log size, log distance and distance each baseline takes."""
_GRAVITY_STEPS = 40


class Scores(NamedTuple):
    klic: Float[np.ndarray, "... 3"]
    """On the training, validation and test samples."""
    least_flow: Float[np.ndarray, "..."]
    """The smallest prediction for a pair whose origin has any flow."""


def _scores(predicted: Array, table: Table, samples: Samples) -> tuple[Array, Array]:
    live = table.possible & (table.total > 0)[:, None]
    klics = jax.vmap(lambda counts: klic(table.flow, predicted, counts))(jnp.stack(samples))
    return klics, jnp.where(live, predicted, jnp.inf).min()


def _paper_scores(table: Table, member: tuple[Array, Samples]) -> tuple[Array, Array]:
    candidates, samples = member
    return jax.lax.map(lambda weights: _scores(predicted_flows(weights, table), table, samples), candidates)


def score_weights(
    layout: Layout, weights: Float[np.ndarray, "replicates candidates 3 hidden"], samples: Samples
) -> Scores:
    """`samples` are counts over the known pairs, with a row for each replicate."""
    placed = Samples(*map(layout.place, samples))
    size = batch_size_for(len(weights), 200 * layout.table.flow.size, cache_bytes=0)
    with jax.enable_x64(True):
        klics, least = map_members(_paper_scores, layout.table, (weights, placed), batch_size=size)
    return Scores(klics, least * layout.unit)


def _gravity_scores(shared: tuple[Table, Array], samples: Samples) -> tuple[Array, Array]:
    table, terms = shared

    def predict(weights: Array) -> tuple[Array, Array]:
        log_attraction = jnp.where(table.possible, jnp.tensordot(weights, terms, 1), -jnp.inf)
        attraction = jnp.exp(log_attraction - log_attraction.max(-1, keepdims=True))
        share = origin_constrained(attraction, jnp.ones_like(table.total))
        return share * table.total[:, None], share

    def loss(weights: Array) -> Array:
        return poisson_loss(table.flow, predict(weights)[0], samples.train)

    def derivatives(weights: Array) -> tuple[Array, Array]:
        predicted, share = predict(weights)
        centred = terms - (terms * share).sum(-1, keepdims=True)
        information = jnp.einsum("aij,bij->ab", centred * samples.train * predicted, centred)
        return jnp.tensordot(centred, samples.train * (predicted - table.flow), 2), information

    start = scoring.init(jnp.zeros(len(terms)), loss)
    end = jax.lax.fori_loop(0, _GRAVITY_STEPS, lambda _, s: scoring.step(None, s, loss, derivatives), start)
    return _scores(predict(end.weights)[0], table, samples)


def has_gravity(layout: Layout) -> bool:
    """Gravity takes logarithms of the inputs as they stand."""
    return bool((layout.scaling > 0).all())


def score_gravity(layout: Layout, decay: str, samples: Samples, run: RunOptions = DEFAULT_RUN) -> Scores:
    """Origin-constrained gravity, fitted to each training sample under the paper's loss and totals."""
    table, (first, last) = layout.table, INPUT_RANGE
    size, distance = (
        np.broadcast_to(low + (high - low) * (scaled - first) / (last - first), table.flow.shape)
        for scaled, (low, high) in zip((table.size, table.distance), layout.scaling, strict=True)
    )
    terms = np.stack([np.log(size), np.log(distance), distance])
    terms[GRAVITY_TERMS[decay] :] = 0  # and not dropped, so that one program serves both decays
    spread = terms[:, table.possible].std(1)[:, None, None]
    terms = (terms - terms[:, table.possible][:, :1, None]) / np.where(spread > 0, spread, 1)
    placed = Samples(*map(layout.place, samples))
    batch_size = batch_size_for(len(samples.train), 300 * table.flow.size, cache_bytes=0)
    with jax.enable_x64(True):
        klics, least = map_members(_gravity_scores, (table, terms), placed, batch_size=batch_size, run=run)
    return Scores(klics, least * layout.unit)
