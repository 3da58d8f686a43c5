"""Loops and slot access, written so that XLA changes the state in place."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.experimental.xla_metadata import set_xla_metadata

State = TypeVar("State")


def take(table: State, slot: Array | int) -> State:
    return jax.tree.map(lambda a: lax.dynamic_index_in_dim(a, slot, 0, False, allow_negative_indices=False), table)


def gather(table: State, slots: Array) -> State:
    return jax.tree.map(lambda a: a.at[slots].get(mode="promise_in_bounds", wrap_negative_indices=False), table)


def when(condition: Array, change: Callable[[State], State], state: State) -> State:
    """A loop of one turn or none: `lax.cond` would copy the state."""
    return lax.fori_loop(0, condition.astype(int), lambda _, state: change(state), state)


def put(table: State, slot: Array | int, entry: State) -> State:
    return jax.tree.map(
        lambda a, new: lax.dynamic_update_index_in_dim(
            a, jnp.asarray(new, a.dtype), slot, 0, allow_negative_indices=False
        ),
        table,
        entry,
    )


def repeated(entry: State, times: int) -> State:
    return jax.tree.map(lambda a: jnp.broadcast_to(a, (times, *jnp.shape(a))), entry)


def over_rows(
    step: Callable[[State, Any], tuple[State, Any]], state: State, rows: Any, count: Array | None
) -> tuple[State, Any]:
    """`lax.scan`, or its first `count` steps, so that one compiled program serves any number of rows."""
    if count is None:
        return lax.scan(step, state, rows)
    step = jax.jit(step)  # traced once, for the shapes and for the loop
    shapes = jax.eval_shape(step, state, take(rows, 0))[1]
    outputs = repeated(jax.tree.map(jnp.zeros_like, shapes), len(jax.tree.leaves(rows)[0]))

    def body(row: Array, carry: tuple[State, Any]) -> tuple[State, Any]:
        state, output = step(carry[0], take(rows, row))
        return state, put(carry[1], row, output)

    return lax.fori_loop(0, count, body, (state, outputs))


def as_one_kernel(function: Callable[..., State], *arguments: Any) -> State:
    """Have XLA's CPU backend compile `function` whole, as it does unasked for tiny loops only.

    Otherwise it dispatches a row's hundred small operations one by one, which takes longer than they do.
    `function` may hold no scatter, sort or library call, and may close over no traced value.
    """
    if jax.default_backend() != "cpu":
        return function(*arguments)

    def reading_all(*arguments: Any) -> tuple[Array, State]:
        # jaxlib 0.10 aborts on such a kernel if one of its arguments is never read.
        firsts = [jnp.ravel(a)[0].astype(float) for a in jax.tree.leaves(arguments) if jnp.size(a)]
        return jnp.stack(firsts), function(*arguments)

    firsts, result = jax.jit(reading_all)(*arguments)
    firsts = set_xla_metadata(firsts, xla_cpu_small_call="true", inlineable="false")
    return lax.optimization_barrier((firsts, result))[1]
