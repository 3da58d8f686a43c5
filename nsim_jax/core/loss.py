"""The Poisson likelihood."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float


def poisson_loss(flow: ArrayLike, predicted: ArrayLike, counts: ArrayLike = 1.0) -> Float[Array, ""]:
    """Fischer's equation 11: the sum of `mu - y ln mu`, each pair taken `counts` times."""
    observed = jnp.multiply(counts, flow)
    return jnp.sum(jnp.multiply(counts, predicted) - observed * jnp.log(jnp.where(observed > 0, predicted, 1)))


def censored_poisson(predicted: Array, below: int) -> tuple[Array, Array, Array]:
    """For a count known only to be under `below`: `-ln P(Y < below)` and its two derivatives in `ln mu`."""

    # Erlang's recursion for P(Y = n | Y <= n) neither overflows nor cancels, at any mean.
    def add_count(n: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        last, log_share = state
        odds = predicted * last / n
        return odds / (1 + odds), log_share + jnp.log1p(odds)

    start = (jnp.ones_like(predicted), jnp.zeros_like(predicted))
    last, log_share = jax.lax.fori_loop(1, below, add_count, start)
    slope = predicted * last
    return predicted - log_share, slope, jnp.maximum(slope * (below - predicted + slope), 0)
