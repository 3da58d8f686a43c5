"""A local model: a polynomial about an anchor, fitted by recursive least squares in Kalman's form.

Coefficients are in the user's units and their covariance in standardised ones, so a change of the running
scales never changes a prediction.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from nsim_jax.core.arrays import choose, ratio
from nsim_jax.ice.scaling import Sample
from nsim_jax.ice.settings import Settings

CROSS_TERM_INPUTS = 8  # with more inputs than this, a quadratic model has squares only, as in the paper
LEAST_NOISE = 1e-9  # as a share of the target's variance


class Model(NamedTuple):
    anchor: Array
    coef: Array  # the value at the anchor, the slopes, then the second-order terms
    covariance: Array  # as a share of the target's variance
    mse: Array
    clock: Array  # its owner's clock when it last learnt
    last_row: Array


def coefficient_count(inputs: int, degree: str) -> int:
    if degree == "linear":
        return inputs + 1
    return (inputs + 1) * (inputs + 2) // 2 if inputs <= CROSS_TERM_INPUTS else 2 * inputs + 1


def _pairs(inputs: int, size: int) -> tuple[np.ndarray, ...]:
    return np.diag_indices(inputs) if size == 2 * inputs + 1 else np.triu_indices(inputs)


def terms(offset: Array, size: int) -> Array:
    """The `size` terms of the polynomial, along the last axis."""
    inputs = offset.shape[-1]
    parts = [jnp.ones_like(offset[..., :1]), offset]
    if size > inputs + 1:
        left, right = _pairs(inputs, size)
        parts.append(offset[..., left] * offset[..., right])
    return jnp.concatenate(parts, axis=-1)


def value(anchor: Array, coef: Array, x: Array) -> Array:
    return jnp.sum(coef * terms(x - anchor, coef.shape[-1]), axis=-1)


def recentred(model: Model, x: Array) -> Array:
    """The coefficients of the same polynomial about `x`."""
    inputs, size = len(x), len(model.coef)
    slope, curvature = model.coef[1 : inputs + 1], model.coef[inputs + 1 :]
    if len(curvature):
        offset, unit = x - model.anchor, np.eye(inputs)
        left, right = _pairs(inputs, size)
        slope += jnp.sum(curvature * (unit[:, left] * offset[right] + unit[:, right] * offset[left]), axis=1)
    return jnp.concatenate([value(model.anchor, model.coef, x)[None], slope, curvature])


def kalman(covariance: Array, features: Array, noise: Array | float, weight: Array) -> tuple[Array, Array]:
    """The gain, and the covariance after one observation of variance `noise / weight`."""
    spread = jnp.sum(covariance * features, axis=1)
    trust = ratio(weight, noise + weight * jnp.maximum(jnp.sum(spread * features), 0))
    root = spread * jnp.sqrt(trust)  # the product of equal factors keeps the covariance exactly symmetric
    return spread * trust, covariance - root[:, None] * root


def loosened(covariance: Array, extra: Array, limit: Array | float) -> Array:
    """Forget: add `extra` to the variances, up to `limit`, so that a constant input cannot wind them up."""
    unit = jnp.eye(len(covariance), dtype=bool)
    return jnp.where(unit, jnp.maximum(covariance, jnp.minimum(covariance + extra, limit)), covariance)


def by_order(model: Model, slope: Array | float) -> Array:
    """Variances for the coefficients: 1 for the value, `slope` for the slopes, and so on."""
    index = np.arange(len(model.coef))
    return jnp.where(index == 0, 1.0, jnp.where(index <= len(model.anchor), slope, 0.3 * slope * slope))


def variance_limit(model: Model, settings: Settings) -> Array:
    return 10 * settings.prior * by_order(model, 1.0)


def slopes(model: Model) -> Array:
    return model.coef[..., 1 : model.anchor.shape[-1] + 1]


def blank(inputs: int, degree: str) -> Model:
    size, zero = coefficient_count(inputs, degree), jnp.zeros(())
    return Model(jnp.zeros(inputs), jnp.zeros(size), jnp.zeros((size, size)), zero, zero, zero)


def capped_square(error: Array, expected: Array, sds: Array | float) -> Array:
    return jnp.where(expected > 0, jnp.minimum(error**2, sds**2 * expected), error**2)


def learn(model: Model, settings: Settings, sample: Sample, metric: Array, weight: Array, owner: "Progress") -> Model:
    size = len(model.coef)
    powers = terms(sample.x - model.anchor, size)
    predicted = jnp.sum(model.coef * powers)
    error = sample.y - predicted
    # Slopes learnt while an input hardly varied can be absurd once it does: then start afresh.
    absurd = jnp.minimum(error**2, (predicted - sample.y_mean) ** 2) > 16 * sample.y_variance
    restart = (absurd & (weight > 0.5)) | (owner.rows == 0)
    prior = settings.prior * by_order(model, 1.0)
    constant = jnp.where(np.arange(size) == 0, sample.y, 0)
    fresh = Model(
        sample.x,
        constant,
        jnp.where(np.eye(size, dtype=bool), prior, 0),
        owner.recent_mse,
        owner.clock,
        owner.rows,
    )

    square = capped_square(error, model.mse + 0.1 * owner.recent_mse, settings.huber)
    mse = model.mse + weight / jnp.minimum(settings.memory, owner.rows + 1) * (square - model.mse)
    per_variance = ratio(1.0, sample.y_variance)
    surprise = settings.local_inflation * weight * jnp.maximum(square - 4 * mse, 0) * per_variance
    extra = (owner.clock - model.clock + surprise) * by_order(model, settings.slope_drift)
    weight *= jnp.where(square < error**2, jnp.sqrt(ratio(square, error**2)), 1)
    noise = jnp.clip(mse * per_variance, LEAST_NOISE, 1)
    units = terms(metric, size)
    gain, covariance = kalman(
        loosened(model.covariance, extra, variance_limit(model, settings)), powers * units, noise, weight
    )
    learnt = Model(model.anchor, model.coef + gain * units * error, covariance, mse, owner.clock, owner.rows)
    return choose(restart, fresh, learnt)


class Progress(NamedTuple):
    """The errors of a whole learner, and the forgetting that they call for."""

    rows: Array
    recent_mse: Array
    usual_mse: Array
    clock: Array  # variance due to every model so far; each catches up when it next learns


def no_progress() -> Progress:
    return Progress(*jnp.zeros(4))


def advance(progress: Progress, settings: Settings, sample: Sample, error: Array) -> Progress:
    rows = progress.rows + 1
    square = jnp.where(rows > 1, capped_square(error, progress.recent_mse, settings.huber), 0)
    square = jnp.minimum(square, 16 * sample.y_variance)
    recent = progress.recent_mse + (square - progress.recent_mse) / jnp.minimum(rows, 12)
    usual = progress.usual_mse + (square - progress.usual_mse) / jnp.minimum(0.5 + rows / 2, 150)
    tick = settings.drift * usual + settings.inflation * jnp.maximum(recent - settings.trigger * usual, 0)
    clock = progress.clock + jnp.minimum(ratio(tick, sample.y_variance), 1)
    return choose(sample.learnable, Progress(rows, recent, usual, clock), progress)
