"""Flows and their changes on a map."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from nsim_jax.api.fitted import Fit
from nsim_jax.api.scenario import Scenario
from nsim_jax.data.flows import ENDS, Flows
from nsim_jax.data.read import read_flows
from nsim_jax.models.cells import take
from nsim_jax.report.agreement import Agreement, agreement
from nsim_jax.report.canvas import Canvas
from nsim_jax.report.drawing import short
from nsim_jax.report.selection import largest, moved, over_periods

_MOST_DISCS = 500


def _between_zones(flows: Flows, values: np.ndarray) -> np.ndarray:
    if not flows.same_zones:
        return values
    own = flows.destinations.get_indexer(flows.origins)
    return np.where(own[flows.origin] == flows.destination, 0, values)


def _largest_pairs(flows: Flows, values: np.ndarray, count: int) -> pd.DataFrame:
    """Summed over the periods."""
    if len(flows.shape) == 3:
        values = values.sum(0, keepdims=True)
    cells = largest(values.ravel(), count if values.ndim == 3 or len(flows.periods) == 1 else values.size)
    origin, destination, flow = take((flows.origin, flows.destination, values), values.shape, cells)
    pairs = pd.Series(flow, name="flow").groupby([origin, destination]).sum().nlargest(count)
    codes = {end: getattr(flows, f"{end}s")[pairs.index.get_level_values(k)] for k, end in enumerate(ENDS)}
    return pd.DataFrame(codes | {"flow": pairs.to_numpy()})


def flow_map(source: Any, *, lines: int = 300, zoom: bool = True, ax: Axes | None = None) -> Axes:
    """The largest flows between zones over all periods: a table's observed ones, or a fit's predicted."""
    if isinstance(source, Fit | Agreement):
        flows, _, values = agreement(source)
    else:
        flows = read_flows(source)
        values = np.fmax(flows.observed(), 0)
    canvas, values = Canvas(ax, flows), _between_zones(flows, values)
    pairs = _largest_pairs(flows, values, lines)
    if pairs.empty:
        return canvas.legend("No flow between zones")
    flow = pairs["flow"].to_numpy()
    canvas.lines(pairs, flow, {short(value): value for value in (flow[0], float(f"{flow[0] / 4:.1g}"))})
    if zoom:
        canvas.zoom()
    canvas.names(pairs.groupby("destination")["flow"].sum().sort_values(ascending=False).index)
    return canvas.legend(f"The {len(flow):,} largest pairs: {flow.sum() / values.sum():.0%} of the flow between zones")


def _extremes(noun: str, change: np.ndarray) -> dict[str, float]:
    ends = {"gains": change.max(initial=0), "loses": change.min(initial=0)}
    return {f"{noun} {verb} {short(abs(value))}": value for verb, value in ends.items() if value}


def change_map(scenario: Scenario, *, lines: int = 200, zoom: bool = True, ax: Axes | None = None) -> Axes:
    """The pairs that change most as lines, and the change in each destination's inflow as a disc."""
    canvas = Canvas(ax, scenario.base, scenario.changed)
    pairs = moved(over_periods(scenario.pairs), lines + len(scenario.origins))
    if scenario.base.same_zones:
        pairs = pairs[pairs["origin"] != pairs["destination"]]
    pairs, zones = pairs.head(lines), moved(over_periods(scenario.destinations), _MOST_DISCS)
    if len(change := pairs["change"].to_numpy()):
        canvas.lines(pairs, change, _extremes("Pair", change))
    if len(change := zones["change"].to_numpy()):
        canvas.discs(zones["destination"], change, _extremes("Destination", change))
    if zoom:
        canvas.zoom()
    canvas.names(pd.concat([zones["destination"], pairs["destination"]]).unique())
    return canvas.legend(f"The {len(pairs):,} pairs that change most" if len(pairs) else "No pair changes")
