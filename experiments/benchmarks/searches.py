"""Time a step of the paper's two searches, for all 60 replicates, beside a plain JAX version.

    python -m experiments.benchmarks.searches [--data austria-telecom] [--hidden 2 4 8 14]

It runs on whatever device JAX finds. Without --data it simulates a table of the paper's size, 32 zones. Both
sides may use every core; prefix `taskset -c 0` to compare them on one.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

import nsim_jax as nsim
from experiments.tables import print_table
from nsim_jax.core.resampling import bootstrap
from nsim_jax.models.paper.fitting import fit_paper
from nsim_jax.models.paper.table import Layout, lay_out

REPLICATES = 60
STEP_SIZES = {"gradient": 1e-5, "alopex": 0.01}


def simulated(zones: int = 32) -> pd.DataFrame:
    random = np.random.default_rng(0)
    place, size = random.uniform(0, 400, (zones, 2)), random.lognormal(0, 0.8, zones)
    origin, destination = np.nonzero(~np.eye(zones, dtype=bool))
    distance = 20 + np.linalg.norm(place[origin] - place[destination], axis=1)
    flow = random.poisson(2e4 * size[origin] * size[destination] * distance**-1.5)
    pairs = {"origin": origin, "destination": destination}
    return pd.DataFrame(pairs | {"flow": flow, "distance": distance, "destination_size": size[destination]})


def plain_search(layout: Layout, method: str, steps: int) -> Callable:
    """The search as one would first write it: the model on the whole matrix, scanned, vmapped and jitted."""
    table = layout.table
    log_size, log_distance, possible, flow = (
        np.broadcast_to(values, table.flow.shape).astype(np.float32)
        for values in (np.log(table.size), np.log(table.distance), table.possible, table.flow)
    )
    step_size = STEP_SIZES[method]

    def both_losses(weights, train, validation):
        size_power, distance_power, gamma = weights
        units = jnp.exp(log_size[..., None] * size_power + log_distance[..., None] * distance_power)
        attraction = (gamma * units).sum(-1) * possible
        predicted = flow.sum(1, keepdims=True) * attraction / attraction.sum(1, keepdims=True)
        predicted = jnp.maximum(predicted, 1e-9)
        terms = predicted - flow * jnp.log(predicted)
        return (train * terms).sum(), (validation * terms).sum()

    def better(best, score, weights):
        return jax.tree.map(partial(jnp.where, score < best[0]), (score, weights), best)

    def descend(weights, train, validation, _key):
        def step(carry, _):
            weights, best = carry
            gradient, score = jax.grad(both_losses, has_aux=True)(weights, train, validation)
            return (weights - step_size * gradient, better(best, score, weights)), None

        return jax.lax.scan(step, (weights, (jnp.inf, weights)), length=steps)[0]

    def wander(weights, train, validation, key):
        def step(carry, numbered_key):
            weights, loss, correlation, temperature, gathered, best = carry
            number, key = numbered_key
            down = jax.random.uniform(key, weights.shape) < jax.nn.sigmoid(correlation / temperature)
            change = jnp.where(down, -step_size, step_size)
            weights = weights + change
            new_loss, score = both_losses(weights, train, validation)
            correlation = change * (new_loss - loss)
            gathered = gathered + abs(correlation).mean()
            temperature = jnp.where(number % 10 == 0, gathered / 10, temperature)
            gathered = jnp.where(number % 10 == 0, 0, gathered)
            return (weights, new_loss, correlation, temperature, gathered, better(best, score, weights)), None

        loss = both_losses(weights, train, validation)[0]
        first = (weights, loss, 0 * weights, 1000.0, 0.0, (jnp.inf, weights))
        return jax.lax.scan(step, first, (jnp.arange(1, steps + 1), jax.random.split(key, steps)))[0]

    return jax.jit(jax.vmap(descend if method == "gradient" else wander))


def per_step(search: Callable[[], float], repeats: int) -> np.ndarray:
    """The least wall time and CPU time, in microseconds, over the steps that `search` says it took."""
    times = []
    for _ in range(repeats):
        start = np.array([time.perf_counter(), time.process_time()])
        steps = search()
        times.append((np.array([time.perf_counter(), time.process_time()]) - start) / steps * 1e6)
    return np.min(times, axis=0)


def time_both(layout: Layout, method: str, hidden: int, steps: int) -> tuple[np.ndarray, np.ndarray]:
    train, validation, _ = bootstrap(len(layout.known), 0, np.arange(REPLICATES))

    def ours(steps: int) -> float:
        """The whole call is timed: starts, checks of the best weights, threads and all."""
        fit = fit_paper(
            layout, train, validation, method=method, hidden=hidden, step=STEP_SIZES[method], max_steps=steps
        )
        return float(fit.steps.mean())

    plain_steps = max(steps // 40, 1)
    search = plain_search(layout, method, plain_steps)
    weights = np.random.default_rng(0).uniform(0.01, 0.3, (REPLICATES, 3, hidden)).astype(np.float32)
    counts = (layout.place(each).astype(np.float32) for each in (train, validation))
    arguments = jax.device_put((weights, *counts, jax.random.split(jax.random.key(0), REPLICATES)))

    def plain() -> float:
        jax.block_until_ready(search(*arguments))
        return plain_steps

    plain(), ours(1)  # Compile.
    return per_step(plain, 3), per_step(partial(ours, steps), 1)


def row(layout: Layout, method: str, hidden: int, steps: int) -> dict[str, object]:
    (plain, plain_cpu), (ours, our_cpu) = time_both(layout, method, hidden, steps)
    return {
        "Search": method,
        "H": hidden,
        "Plain JAX": f"{plain:,.0f}",
        "nsim_jax": f"{ours:,.0f}",
        "Speed-up": f"{plain / ours:.1f}",
        "Speed-up in CPU time": f"{plain_cpu / our_cpu:.1f}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", help="a file or a data set's name")
    parser.add_argument("--hidden", type=int, nargs="+", default=[2, 4, 8, 14])
    parser.add_argument("--steps", type=int, default=20_000, help="of nsim_jax; the plain version takes a fortieth")
    options = parser.parse_args()
    layout = lay_out(nsim.read_flows(options.data or simulated()))

    device = jax.local_devices()[0].device_kind
    print(f"Microseconds for a step of all {REPLICATES} replicates on {len(layout.known):,} pairs ({device}).\n")
    print_table(row(layout, method, hidden, options.steps) for method in STEP_SIZES for hidden in options.hidden)


if __name__ == "__main__":
    main()
