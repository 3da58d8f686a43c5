"""Flows and their changes on a map. A line bends to the left of its direction, so it runs clockwise."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from nsim_jax.api.fitted import Fit
from nsim_jax.api.scenario import Scenario
from nsim_jax.data.flows import Flows
from nsim_jax.data.read import read_flows
from nsim_jax.errors import NsimError
from nsim_jax.models.cells import ENDS, take
from nsim_jax.report.agreement import Agreement, agreement
from nsim_jax.report.drawing import BLUE, GREY, INK, ORANGE, axes, label, short
from nsim_jax.report.selection import largest, moved, over_periods

_WIDEST, _THINNEST = 5.5, 0.3
_MOST_NAMES = 10


def has_coordinates(*tables: Flows) -> bool:
    return any(flows.origin_xy is not None and flows.destination_xy is not None for flows in tables)


class _Map:
    """The zones of one or two tables, drawn on a plane whose two units are equally long."""

    def __init__(self, ax: Axes | None, *tables: Flows) -> None:
        if not (located := [flows for flows in tables if has_coordinates(flows)]):
            raise NsimError(
                f"{tables[0].source} has no coordinates to draw a map from. Give a zone table with lon and lat, "
                "or x and y."
            )
        self.places = {}
        for end in ENDS:
            parts = (pd.DataFrame(getattr(f, f"{end}_xy"), getattr(f, f"{end}s")) for f in located)
            self.places[end] = pd.concat(parts).groupby(level=0).last()
        if located[0].geographic:
            self._project()
        self.ax, everywhere = axes(ax), pd.concat(self.places.values()).dropna().drop_duplicates().to_numpy()
        self.extent = np.ptp(everywhere, axis=0).max() or 1.0
        self._dense = len(everywhere) > 500
        size = np.clip(1500 / len(everywhere), 0.7, 16)
        self.ax.scatter(*everywhere.T, size, GREY, linewidths=0, rasterized=self._dense)
        self.ax.set_aspect("equal", "datalim")
        self.ax.set_axis_off()

    def _project(self) -> None:
        longitude, latitude = pd.concat(self.places.values()).dropna().to_numpy().T
        across_date_line = np.ptp(longitude % 360) < np.ptp(longitude) - 90
        for places in self.places.values():
            places[0] = (places[0] % 360 if across_date_line else places[0]) * np.cos(
                np.radians(latitude.mean())
            )

    def at(self, end: str, zones: Any) -> np.ndarray:
        return self.places[end].reindex(zones).to_numpy()

    def lines(self, pairs: pd.DataFrame, values: np.ndarray) -> None:
        """Largest first; widths are in proportion to the values."""
        start, stop = (self.at(end, pairs[end])[::-1, None] for end in ENDS)
        along, t = stop - start, np.linspace(0, 1, 13)[:, None]
        curves = start + t * along + 0.45 * t * (1 - t) * along[..., ::-1] * [-1, 1]
        widths = np.maximum(_WIDEST * abs(values) / abs(values).max(initial=0), _THINNEST)[::-1]
        colours = np.where(values[::-1] > 0, BLUE, ORANGE).tolist()
        self.ax.add_collection(
            LineCollection(list(curves), linewidths=widths, colors=colours, alpha=0.55, capstyle="round")
        )
        self.ax.autoscale_view()

    def names(self, zones: Any) -> None:
        """Name the first few destinations, passing over any that would overprint an earlier one."""
        named = np.empty((0, 2))
        for zone, place in zip(zones, self.at("destination", zones), strict=True):
            room = self.extent * np.array([0.03 + 0.02 * len(label(zone, 14)), 0.05])
            if (
                len(named) < _MOST_NAMES
                and np.isfinite(place).all()
                and (abs(named - place) > room).any(1).all()
            ):
                named = np.vstack([named, place])
                box = {"facecolor": "white", "alpha": 0.75, "linewidth": 0, "pad": 0.8}
                text = {"ha": "center", "fontsize": "small", "color": INK, "bbox": box}
                self.ax.annotate(label(zone, 14), place, (0, 6), textcoords="offset points", **text)

    def legend(self, entries: list[Line2D], title: str) -> None:
        where = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "ncols": 2}
        text = {"fontsize": "small", "title_fontsize": "small"}
        self.ax.legend(handles=entries, title=title, frameon=False, **where, **text)  # type: ignore[call-overload]


def _key(value: float, greatest: float, text: str) -> Line2D:
    width, colour = max(_WIDEST * abs(value) / greatest, _THINNEST), BLUE if value > 0 else ORANGE
    return Line2D([], [], color=colour, alpha=0.7, linewidth=width, label=text)


def _between_zones(flows: Flows, values: np.ndarray) -> np.ndarray:
    if not flows.same_zones:
        return values
    own = flows.destinations.get_indexer(flows.origins)
    return np.where(own[flows.origin] == flows.destination, 0, values)


def flow_map(source: Any, *, lines: int = 300, ax: Axes | None = None) -> Axes:
    """The largest flows between zones, over all periods: a table's observed flows, or a fit's predicted ones."""
    if isinstance(source, Fit | Agreement):
        flows, _, values = agreement(source)
    else:
        flows = read_flows(source)
        values = np.fmax(flows.observed(), 0)
    chart, values = _Map(ax, flows), _between_zones(flows, values)
    if not values.any():
        raise NsimError(f"{flows.source} has no flow between zones to draw.")
    cells = largest(values.ravel(), lines if len(flows.periods) == 1 else values.size)
    origin, destination, flow = take((flows.origin, flows.destination, values), flows.shape, cells)
    pairs = pd.Series(flow).groupby([origin, destination]).sum().nlargest(lines)
    ends = {end: getattr(flows, f"{end}s")[pairs.index.get_level_values(k)] for k, end in enumerate(ENDS)}
    chart.lines(pd.DataFrame(ends), pairs.to_numpy())
    chart.names(pairs.groupby(ends["destination"]).sum().nlargest(5 * _MOST_NAMES).index)
    greatest = pairs.iloc[0]
    chart.legend(
        [_key(value, greatest, short(value)) for value in (greatest, float(f"{greatest / 4:.1g}"))],
        f"The {len(pairs):,} largest pairs, with {pairs.sum() / values.sum():.0%} of the flow between zones",
    )
    return chart.ax


def change_map(scenario: Scenario, *, lines: int = 200, ax: Axes | None = None) -> Axes:
    """The pairs that change most as lines, and the change in each destination's inflow as a disc."""
    chart, pairs = _Map(ax, scenario.base, scenario.changed), over_periods(scenario.pairs)
    pairs = moved(pairs, lines + len(scenario.base.origins))
    if scenario.base.same_zones:
        pairs = pairs[pairs["origin"] != pairs["destination"]]
    pairs, zones, keys = pairs.head(lines), moved(over_periods(scenario.destinations), 500), []
    if len(pairs):
        change = pairs["change"].to_numpy()
        chart.lines(pairs, change)
        for value, verb in ((change.max(), "gains"), (change.min(), "loses")):
            if (value > 0) == (verb == "gains"):
                keys.append(_key(value, abs(change[0]), f"Pair {verb} {short(abs(value))}"))
    if len(zones):
        change = zones["change"].to_numpy()
        area, colours = 170 * abs(change / change[0]), np.where(change > 0, BLUE, ORANGE).tolist()
        places = chart.at("destination", zones["destination"])
        chart.ax.scatter(*places.T, area, colours, edgecolors="white", linewidths=0.5, zorder=2.5)
        for k, verb in ((change.argmax(), "gains"), (change.argmin(), "loses")):
            if (change[k] > 0) == (verb == "gains"):
                text = f"Destination {verb} {short(abs(change[k]))}"
                keys.append(Line2D([], [], lw=0, marker="o", ms=area[k] ** 0.5, color=colours[k], label=text))
    chart.names(pd.concat([zones["destination"], pairs["destination"]]).unique()[: 3 * _MOST_NAMES])
    chart.legend(keys, f"The {len(pairs):,} pairs that change most" if len(pairs) else "No pair changes")
    return chart.ax
