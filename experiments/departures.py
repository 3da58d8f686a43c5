"""What each departure from the printed method is worth, on the paper's data.

    python -m experiments.departures

Every row has 60 replicates, H = 4, Table 1's step and at most 20,000 steps.
"""

from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
import optax

import nsim_jax as nsim
from nsim_jax.cli.startup import start_jax
from nsim_jax.core.interpolation import distance_basis
from nsim_jax.core.resampling import bootstrap
from nsim_jax.models.paper import methods
from nsim_jax.models.paper.objective import Interpolated, Sample
from nsim_jax.models.paper.scores import score_weights
from nsim_jax.models.paper.searches import Alopex, Gradient
from nsim_jax.models.paper.settings import PATIENCE, REPLICATES, default_step
from nsim_jax.models.paper.table import lay_out
from nsim_jax.run.driver import Members, Status
from nsim_jax.run.options import RunOptions
from nsim_jax.search import alopex

HIDDEN, SEED, STEPS = 4, 0, 20_000


@dataclass(frozen=True)
class PrintedSign(Alopex):
    """Equation 18 with `exp(+C / T)`."""

    def move(self, drawn, state, objective, step_size):
        moved = alopex.move(drawn, state, objective.train, step_size)
        return moved._replace(correlation=-moved.correlation)


@dataclass(frozen=True)
class PrintedTemperature(Alopex):
    """Equation 20 with its second factor delta."""

    def move(self, drawn, state, objective, step_size):
        moved = alopex.move(drawn, state, objective.train, step_size)
        factor = jnp.where(moved.steps % alopex.ANNEALING_STEPS == 0, step_size, 1)
        return moved._replace(temperature=factor * moved.temperature)


class AnySign(Interpolated):
    """Weights count as best whatever they predict for the pairs outside the validation sample."""

    def validation(self, weights):
        return self._sum(self._shares(weights), 1)

    def exact_validation(self, weights):
        return self._loss(weights, self.sample.validation)


def clipped(rate):
    return optax.chain(optax.sgd(rate), optax.clip_by_global_norm(1.0))


def main() -> None:
    start_jax()
    layout = lay_out(nsim.read_flows("austria-telecom"))
    table, numbers = layout.table, np.arange(REPLICATES)
    table = table._replace(basis=distance_basis(table.distance) * table.possible.T[:, None])
    samples = bootstrap(len(layout.known), SEED, numbers)

    def task(method):
        sample = Sample(*map(layout.place, samples[:2]))
        members = Members(sample, numbers, np.full(REPLICATES, default_step(method, HIDDEN)))
        return methods.Task(table, members, HIDDEN, SEED, PATIENCE, STEPS, 1, None, RunOptions())

    def report(name, weights, status):
        scores = score_weights(layout, np.asarray(weights, float)[:, None], samples)
        negative = scores.least_flow[:, 0] < 0
        test = scores.klic[~negative, 0, 2].mean()
        print(f"| {name} | {test:.3f} | {negative.sum()} | {(status == Status.DIVERGED).sum()} |", flush=True)

    def variant(name, method, search, objective=None):
        track = task(method).search(search, task(method).starts(), objective)
        report(name, track.best.weights, track.status)

    print("| Search | Mean test KLIC | With a negative flow | Diverged |\n|---|--:|--:|--:|")
    variant("Alopex as it is here", "alopex", Alopex())
    variant("with equation 18 as printed", "alopex", PrintedSign())
    variant("with equation 20 as printed", "alopex", PrintedTemperature())
    variant("with negative flows allowed", "alopex", Alopex(), AnySign)
    variant("Gradient descent as it is here", "gradient", Gradient())
    report("with --redraw", *methods.gradient(task("gradient"))[:2])
    variant("with each move clipped to length 1", "gradient", Gradient(clipped))


if __name__ == "__main__":
    main()
