"""The Poisson likelihood."""

from jaxtyping import Array, ArrayLike, Float

from nsim_jax.core.arrays import xp


def poisson_loss(flow: ArrayLike, predicted: ArrayLike, counts: ArrayLike = 1.0) -> Float[Array, ""]:
    """Fischer's equation 11: the sum of `mu - y ln mu`, each pair taken `counts` times."""
    observed = xp.multiply(counts, flow)
    return xp.sum(xp.multiply(counts, predicted) - observed * xp.log(xp.where(observed > 0, predicted, 1)))


def censored_poisson(predicted: Array, below: int) -> tuple[Array, Array, Array]:
    """For a count known only to be under `below`: `-ln P(Y < below)` and its two derivatives in `ln mu`."""

    # Erlang's recursion for P(Y = n | Y <= n) neither overflows nor cancels, at any mean.
    def add_count(n: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        last, log_share = state
        odds = predicted * last / n
        return odds / (1 + odds), log_share + xp.log1p(odds)

    start = (xp.ones_like(predicted), xp.zeros_like(predicted))
    last, log_share = xp.fori_loop(1, below, add_count, start)
    slope = predicted * last
    return predicted - log_share, slope, xp.maximum(slope * (below - predicted + slope), 0)
