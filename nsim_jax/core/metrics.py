"""Measures of agreement between observed and predicted flows. A pair is taken `counts` times."""

from jaxtyping import Array, ArrayLike, Float

from nsim_jax.core.arrays import xp


def _log_ratio_sum(flow: Array, predicted: Array) -> Float[Array, ""]:
    """The sum of `y ln(y / mu)`, with `0 ln 0 = 0`."""
    positive = flow > 0
    return xp.sum(flow * xp.log(xp.where(positive, flow, 1) / xp.where(positive, predicted, 1)))


def klic(flow: ArrayLike, predicted: ArrayLike, counts: ArrayLike = 1.0) -> Float[Array, ""]:
    """Fischer's equation 21: the Kullback-Leibler divergence of predicted from observed shares."""
    y, mu = xp.multiply(counts, flow), xp.multiply(counts, predicted)
    return _log_ratio_sum(y, mu) / y.sum() + xp.log(mu.sum() / y.sum())


def cpc(flow: ArrayLike, predicted: ArrayLike, counts: ArrayLike = 1.0) -> Float[Array, ""]:
    """Common part of commuters: `2 sum min(y, mu) / (sum y + sum mu)`."""
    y, mu = xp.multiply(counts, flow), xp.multiply(counts, predicted)
    return 2 * xp.minimum(y, mu).sum() / (y.sum() + mu.sum())


def deviance(flow: ArrayLike, predicted: ArrayLike, counts: ArrayLike = 1.0) -> Float[Array, ""]:
    """Poisson deviance."""
    y, mu = xp.multiply(counts, flow), xp.multiply(counts, predicted)
    return 2 * (_log_ratio_sum(y, mu) - y.sum() + mu.sum())


def _mean(values: ArrayLike, counts: ArrayLike) -> Float[Array, ""]:
    values, counts = xp.broadcast_arrays(values, counts)
    return xp.sum(counts * values) / xp.sum(counts, dtype=values.dtype)


def srmse(flow: ArrayLike, predicted: ArrayLike, counts: ArrayLike = 1.0) -> Float[Array, ""]:
    """Root mean squared error over the mean flow."""
    return xp.sqrt(_mean(xp.subtract(flow, predicted) ** 2, counts)) / _mean(flow, counts)


def r2(flow: ArrayLike, predicted: ArrayLike, counts: ArrayLike = 1.0) -> Float[Array, ""]:
    """Squared correlation of observed and predicted flows."""
    y, mu = flow - _mean(flow, counts), predicted - _mean(predicted, counts)
    return _mean(y * mu, counts) ** 2 / (_mean(y * y, counts) * _mean(mu * mu, counts))


def mean_cost(flow: ArrayLike, cost: ArrayLike, counts: ArrayLike = 1.0) -> Float[Array, ""]:
    """Mean trip length."""
    return _mean(cost, xp.multiply(counts, flow))
