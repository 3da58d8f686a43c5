"""Fischer's model, fitted to many bootstrap replicates by one of his searches."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from nsim_jax.core.interpolation import distance_basis
from nsim_jax.data.flows import Flows
from nsim_jax.memory import require_memory
from nsim_jax.models.paper.methods import BY_NAME, Task
from nsim_jax.models.paper.objective import Sample, Table
from nsim_jax.models.paper.settings import MAX_STEPS, PATIENCE, check_settings, default_step
from nsim_jax.models.paper.table import Layout, lay_out
from nsim_jax.run.batches import DEFAULT_RUN
from nsim_jax.run.driver import Members, Status
from nsim_jax.run.options import RunOptions
from nsim_jax.run.workers import batch_size_for, on_cpu

_STATUS_NAMES = np.array([status.name.lower() for status in Status])


@dataclass(frozen=True, eq=False)
class PaperFit:
    """Every array but `scaling` and `marks` has a row for each replicate."""

    weights: np.ndarray
    """`(replicates, 3, hidden)`: those with the best validation loss. See `core.product_units.Weights`."""
    scaling: np.ndarray
    """`[[least size, greatest size], [least cost, greatest cost]]`."""
    status: np.ndarray
    """`early_stop`, `step_limit` or `diverged`."""
    steps: np.ndarray
    best_step: np.ndarray
    marks: np.ndarray
    history: np.ndarray
    """`(replicates, marks, 3, hidden)`: the best weights after as many steps as each mark says."""


def fit_paper(
    flows: Flows | Layout,
    train: np.ndarray,
    validation: np.ndarray,
    *,
    method: str = "alopex",
    hidden: int = 4,
    step: ArrayLike | None = None,
    seed: int = 0,
    patience: int = PATIENCE,
    max_steps: int = MAX_STEPS,
    replicates: ArrayLike | None = None,
    exact: bool = False,
    redraw: bool = True,
    batch_size: int | None = None,
    label: str | None = None,
    run: RunOptions = DEFAULT_RUN,
) -> PaperFit:
    """Search once for each row of `train` and `validation`.

    Both are counts over the possible pairs with a known flow, in the flat order of `flows.shape`.
    `replicates` numbers the rows (0, 1, .. by default), which decides their starts and random draws. `step`
    is one size or one for each row; by default, Table 1's for the nearest `hidden`. `exact` turns
    interpolation off, and `batch_size` overrides how many searches are vmapped together. With `redraw`, a
    gradient descent that blows up at once starts again from new weights.
    """
    check_settings(method, hidden, step, seed, patience, max_steps)
    count = len(train)
    layout = flows if isinstance(flows, Layout) else lay_out(flows)
    table, cells = layout.table, layout.table.flow.size
    require_memory(count * (4 * cells + 1000 * hidden), f"Searching {count:,} times", "Use fewer replicates.")
    # Interpolation saves arithmetic, which limits a CPU, and adds kernels, whose launches limit a GPU.
    if not exact and on_cpu() and len(table.size) == 1:
        table = table._replace(basis=distance_basis(table.distance) * table.possible.T[:, None])
    members = Members(
        Sample(layout.place(train), layout.place(validation)),
        np.arange(count) if replicates is None else np.asarray(replicates),
        np.broadcast_to(np.asarray(default_step(method, hidden) if step is None else step, float), count),
    )

    # Searches differ severalfold in length, so on a CPU none should wait for another in a batch.
    batch_size = batch_size or batch_size_for(count, cells * (100 + 50 * hidden), cache_bytes=0)
    limits = (int(hidden), int(seed), int(patience), int(max_steps))
    found = BY_NAME[method](Task(table, members, *limits, batch_size, label, run, redraw))
    return PaperFit(
        weights=_facing_up(found.weights.astype(float), table),
        scaling=layout.scaling,
        status=_STATUS_NAMES[found.status],
        steps=found.steps,
        best_step=found.best_step,
        marks=found.marks,
        history=found.history.astype(float),
    )


def _facing_up(weights: np.ndarray, table: Table) -> np.ndarray:
    """Changing the sign of every gamma changes no flow. Choose the sign that makes attractions positive."""
    column = int(np.argmax(table.possible[0]))
    inputs = np.array([table.size[0, column], table.distance[0, column]])
    attraction = (weights[:, 2] * (inputs[:, None] ** weights[:, :2]).prod(1)).sum(1)
    weights[attraction < 0, 2] *= -1
    return weights
