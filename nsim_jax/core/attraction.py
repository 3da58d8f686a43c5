"""Log attractions as functions of a flat vector of weights, with their Jacobians."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from nsim_jax.core.layout import Leaf


class Inputs(NamedTuple):
    """Arrays that broadcast to the cells, so a zone's attribute is not repeated for each of its pairs."""

    terms: tuple[Leaf, ...]
    offset: Leaf
    """Added with a coefficient of one; minus infinity closes a pair."""


Attraction = Callable[[Array, Inputs], Array]


class Differentiable(Protocol):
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

    def _units(self, weights: Array, inputs: Inputs) -> Float[Array, "units width+2"]:
        """After the linear weights, each unit has `(v, beta.., b)`."""
        return weights[len(inputs.terms) :].reshape(-1, self.width + 2)

    def _activation(self, unit: Array, inputs: Inputs) -> Array:
        return jnp.tanh(LogLinear()(unit[1:], Inputs(inputs.terms[: self.width], unit[-1])))

    def __call__(self, weights: Float[Array, " weights"], inputs: Inputs) -> Array:
        def add_unit(total: Array, unit: Array) -> tuple[Array, None]:
            return total + unit[0] * self._activation(unit, inputs), None

        # A loop, so that the pairs are held once and not once for each unit.
        units = self._units(weights, inputs)
        return jax.lax.scan(add_unit, LogLinear()(weights, inputs), units, unroll=3)[0]

    def jacobian(self, weights: Float[Array, " weights"], inputs: Inputs, shape: tuple[int, ...]) -> Array:
        one = jnp.ones((), weights.dtype)
        feeding = stacked((one, *inputs.terms[: self.width], one), shape, weights.dtype)

        def fill_unit(number: Array, jacobian: Array) -> Array:
            unit, start = self._units(weights, inputs)[number], len(inputs.terms) + number * len(feeding)
            activation = jnp.broadcast_to(self._activation(unit, inputs), shape)
            rows = (unit[0] * (1 - activation**2) * feeding).at[0].set(activation)
            return jax.lax.dynamic_update_slice_in_dim(jacobian, rows, start, 0)

        jacobian = jnp.zeros((len(weights), *shape), weights.dtype)
        jacobian = jacobian.at[: len(inputs.terms)].set(stacked(inputs.terms, shape, weights.dtype))
        units = len(self._units(weights, inputs))
        return jax.lax.fori_loop(0, units, fill_unit, jacobian) if units else jacobian
