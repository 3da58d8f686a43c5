"""The Poisson likelihood."""

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float


def poisson_loss(flow: ArrayLike, predicted: ArrayLike, counts: ArrayLike = 1.0) -> Float[Array, ""]:
    """Fischer's equation 11: the sum of `mu - y ln mu`, each pair taken `counts` times."""
    observed = jnp.multiply(counts, flow)
    return jnp.sum(jnp.multiply(counts, predicted) - observed * jnp.log(jnp.where(observed > 0, predicted, 1)))
