"""Log attractions as functions of a flat vector of weights, with their Jacobians."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import jax.numpy as jnp
from jaxtyping import Array, Float

from nsim_jax.core.layout import EXACT


class Inputs(NamedTuple):
    """Arrays that broadcast to the cells, so a zone's attribute is not repeated for each of its pairs."""

    terms: tuple[Array, ...]
    offset: Array
    """Added with a coefficient of one; minus infinity closes a pair."""


class Attraction(Protocol):
    def __call__(self, weights: Float[Array, " weights"], inputs: Inputs) -> Array: ...

    def jacobian(self, weights: Float[Array, " weights"], inputs: Inputs, shape: tuple[int, ...]) -> Array: ...


def stacked(terms: tuple[Array, ...], shape: tuple[int, ...], dtype: jnp.dtype) -> Array:
    return jnp.stack([jnp.broadcast_to(t, shape) for t in terms]) if terms else jnp.zeros((0, *shape), dtype)


@dataclass(frozen=True)
class LogLinear:
    """Gravity: `ln f = sum_k w_k x_k`."""

    def __call__(self, weights: Float[Array, " weights"], inputs: Inputs) -> Array:
        return sum((weights[k] * term for k, term in enumerate(inputs.terms)), inputs.offset)

    def jacobian(self, weights: Float[Array, " weights"], inputs: Inputs, shape: tuple[int, ...]) -> Array:
        return stacked(inputs.terms, shape, weights.dtype)


@dataclass(frozen=True)
class Network:
    """Gravity times saturating product units: `ln f = sum_k w_k x_k + sum_h v_h tanh(ln p_h)`.

    The inputs are logarithms, so `p_h = exp(b_h + sum_k beta_hk x_k)` is a product unit; the raw cost among
    them lets it decay exponentially too. `f` is positive whatever the weights, and `v = 0` is gravity.
    """

    width: int
    """How many terms, counted from the first, feed the units."""

    def split(self, weights: Array, terms: int) -> tuple[Array, Array, Array]:
        """The linear weights, each unit's `v`, and each unit's `(beta, b)`."""
        units = weights[terms:].reshape(-1, self.width + 2)
        return weights[:terms], units[:, 0], units[:, 1:]

    def _units(self, inner: Array, inputs: Inputs) -> Array:
        columns = inner.T.reshape(self.width + 1, -1, *(1,) * inputs.terms[0].ndim)
        return jnp.tanh(sum((columns[k] * inputs.terms[k] for k in range(self.width)), columns[-1]))

    def __call__(self, weights: Float[Array, " weights"], inputs: Inputs) -> Array:
        linear, outer, inner = self.split(weights, len(inputs.terms))
        return LogLinear()(linear, inputs) + jnp.tensordot(outer, self._units(inner, inputs), 1, precision=EXACT)

    def jacobian(self, weights: Float[Array, " weights"], inputs: Inputs, shape: tuple[int, ...]) -> Array:
        _, outer, inner = self.split(weights, len(inputs.terms))
        units = jnp.broadcast_to(self._units(inner, inputs), (len(outer), *shape))
        slope = outer.reshape(-1, *(1,) * len(shape)) * (1 - units**2)
        by_unit = jnp.stack([units, *(slope * term for term in inputs.terms[: self.width]), slope], 1)
        return jnp.concatenate([stacked(inputs.terms, shape, weights.dtype), by_unit.reshape(-1, *shape)])
