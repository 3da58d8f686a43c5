"""A flow table laid out for the paper's model: a row for each origin and period, with scaled inputs."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nsim_jax.core.product_units import INPUT_RANGE, scale_input
from nsim_jax.data.flows import Flows
from nsim_jax.errors import NsimError
from nsim_jax.memory import require_memory
from nsim_jax.models.paper.objective import Table
from nsim_jax.models.paper.settings import TOTAL_FLOW

MOST_CELLS = 250_000
"""The searches take about 100,000 steps over all pairs, for each replicate."""


@dataclass(frozen=True, eq=False)
class Layout:
    table: Table
    """As NumPy, in float64. Its flows are in units of `unit`."""
    unit: float
    """The loss is a sum over flows, so a learning rate suits one total only. They add up to the paper's."""
    scaling: np.ndarray
    """`[[least size, greatest size], [least cost, greatest cost]]`."""
    known: np.ndarray
    """For each possible pair with a known flow, in the order of `Flows.shape`, its flat place in `table`."""

    def place(self, counts: np.ndarray) -> Any:
        """From `(replicates, known pairs)` to `(replicates, origins, destinations)`."""
        placed = np.zeros((len(counts), self.table.flow.size), counts.dtype)
        placed[:, self.known] = counts
        return placed.reshape(len(counts), *self.table.flow.shape)


def raw_inputs(flows: Flows) -> tuple[np.ndarray, np.ndarray]:
    """The destination's size and the cost, broadcastable to the cells."""
    if flows.destination_size_name is None:
        raise NsimError(
            f"The paper's model needs each destination's size, and {flows.source} has none. "
            "Name its column with --size."
        )
    if flows.cost_name is None:
        raise NsimError(f"The paper's model needs a distance, and {flows.source} has none. Name it with --cost.")
    if flows.covariates:
        raise NsimError("The paper's model takes size and distance alone. Leave out --covariate.")
    if flows.intrazonal is not None:
        raise NsimError("The paper's model has no term for pairs within a zone. Use --intrazonal exclude.")
    return flows.columns[flows.destination_size_name], flows.columns[flows.cost_name]


def lay_out(flows: Flows, replicates: int = 1) -> Layout:
    """Each origin's total is its whole known outflow, shared among its pairs with a known flow."""
    inputs = raw_inputs(flows)
    if flows.row_flow is None:
        raise NsimError(f"{flows.source} has no flows to fit. Name their column with --flow.")
    _refuse_past_limit(flows, int(np.count_nonzero(flows.possible)))
    flow = flows.observed()
    known = ~np.isnan(flow)
    if not flow[known].any():
        raise NsimError(f"{flows.source} has no flow above zero, so there is nothing to fit.")

    def at_known(values: np.ndarray) -> np.ndarray:
        return np.broadcast_to(values, flows.shape)[known]

    group = at_known(flows.period).astype(np.int64) * len(flows.origins) + at_known(flows.origin)
    _, first, row, lengths = np.unique(group, return_index=True, return_inverse=True, return_counts=True)
    _, column = np.unique(at_known(flows.destination), return_inverse=True)
    if column.max() + 1 > 4 * lengths.max():  # Mostly empty: pack each origin's pairs to the left.
        column = np.arange(len(row)) - first[row]
    shape = (len(lengths), int(column.max()) + 1)
    _refuse_past_limit(flows, shape[0] * shape[1] // 4)
    require_memory(
        shape[0] * shape[1] * (600 + 8 * replicates),
        f"The paper's model on {flows.source} with {replicates:,} replicates",
        "Use fewer replicates.",
    )

    def cells(values: Any, fill: float) -> Any:
        grid = np.full(shape, fill)
        grid[row, column] = values
        return grid

    raw = [at_known(values) for values in inputs]
    scaling = np.array([[values.min(), values.max()] for values in raw])
    size, distance = (cells(scale_input(x, *span), INPUT_RANGE[0]) for x, span in zip(raw, scaling, strict=True))
    unit = float(flow[known].sum() / TOTAL_FLOW)
    possible, observed = cells(True, False), cells(flow[known] / unit, 0.0)
    if ((size == size.max(0)) | ~possible).all():
        size = size.max(0, keepdims=True)
    table = Table(size, distance, possible, observed, observed.sum(1))
    return Layout(table, unit, scaling, np.ravel_multi_index((row, column), shape))


def _refuse_past_limit(flows: Flows, pairs: int) -> None:
    if pairs > MOST_CELLS:
        raise NsimError(
            f"{flows.source} is too large for the paper's searches, which pass over every pair about 100,000 "
            f"times a replicate and take up to {MOST_CELLS:,} pairs. Use `nsim fit` or `nsim compare` with "
            "their default models, or keep fewer pairs with --max-cost."
        )
