"""Log attractions as functions of a flat vector of weights, with their Jacobians."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import jax
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from nsim_jax.core.arrays import Leaf, xp
from nsim_jax.core.product_units import INPUT_RANGE, least_attraction, product_units


class Inputs(NamedTuple):
    """Arrays that broadcast to the cells, so a zone's attribute is not repeated for each of its pairs."""

    terms: tuple[Leaf, ...]
    offset: Leaf
    """Added with a coefficient of one; minus infinity closes a pair."""


Attraction = Callable[[Array, Inputs], Array]


class Differentiable(Protocol):
    def __call__(self, weights: Float[Array, " weights"], inputs: Inputs) -> Array: ...

    def jacobian(self, weights: Float[Array, " weights"], inputs: Inputs, shape: tuple[int, ...]) -> Array: ...


def stacked(terms: tuple[Array, ...], shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    return xp.stack([xp.broadcast_to(t, shape) for t in terms]) if terms else xp.zeros((0, *shape), dtype)


@jax.tree_util.register_static
@dataclass(frozen=True)
class LogLinear:
    """Gravity: `ln f = sum_k w_k x_k`."""

    def __call__(self, weights: Float[Array, " weights"], inputs: Inputs) -> Array:
        return sum((weights[k] * term for k, term in enumerate(inputs.terms)), inputs.offset)

    def jacobian(self, weights: Float[Array, " weights"], inputs: Inputs, shape: tuple[int, ...]) -> Array:
        return stacked(inputs.terms, shape, weights.dtype)


@jax.tree_util.register_static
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
        return xp.tanh(LogLinear()(unit[1:], Inputs(inputs.terms[: self.width], unit[-1])))

    def __call__(self, weights: Float[Array, " weights"], inputs: Inputs) -> Array:
        units = self._units(weights, inputs)

        def add_unit(number: Array, total: Array) -> Array:
            return total + units[number, 0] * self._activation(units[number], inputs)

        # A loop, so that the pairs are held once and not once for each unit.
        linear = LogLinear()(weights, inputs)
        return xp.fori_loop(0, len(units), add_unit, linear, unroll=3) if len(units) else linear

    def jacobian(self, weights: Float[Array, " weights"], inputs: Inputs, shape: tuple[int, ...]) -> Array:
        one = xp.ones((), weights.dtype)
        feeding = stacked((one, *inputs.terms[: self.width], one), shape, weights.dtype)

        def fill_unit(number: Array, jacobian: Array) -> Array:
            unit, start = self._units(weights, inputs)[number], len(inputs.terms) + number * len(feeding)
            activation = xp.broadcast_to(self._activation(unit, inputs), shape)
            rows = (unit[0] * (1 - activation**2) * feeding).at[0].set(activation)
            return jax.lax.dynamic_update_slice_in_dim(jacobian, rows, start, 0)

        jacobian = xp.zeros((len(weights), *shape), weights.dtype)
        jacobian = jacobian.at[: len(inputs.terms)].set(stacked(inputs.terms, shape, weights.dtype))
        units = len(self._units(weights, inputs))
        return xp.fori_loop(0, units, fill_unit, jacobian) if units else jacobian


@jax.tree_util.register_static
@dataclass(frozen=True)
class Fischer:
    """The logarithm of the paper's `product_units`, for prediction.

    Signed units mean nothing outside the fitted inputs, so values past those count as the nearest inside.
    Between the fitted pairs the units may cancel, and the attraction then stays just above zero.
    """

    def __call__(self, weights: Float[Array, " weights"], inputs: Inputs) -> Array:
        units, (size, cost) = weights.reshape(3, -1), (xp.clip(term, *INPUT_RANGE) for term in inputs.terms)
        attraction = xp.maximum(product_units(units, size, cost), least_attraction(units, size, cost))
        return xp.log(attraction) + inputs.offset
