"""Zones on a plane, with lines that run clockwise from origin to destination."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from nsim_jax.data.flows import ENDS, Flows
from nsim_jax.errors import NsimError
from nsim_jax.report.drawing import BLUE, GREY, INK, ORANGE, axes, label

_WIDEST, _THINNEST = 5.0, 0.3
_MOST_NAMES = 10
_NAME_LENGTH = 14


def has_coordinates(*tables: Flows) -> bool:
    return any(flows.origin_xy is not None and flows.destination_xy is not None for flows in tables)


def _places(tables: list[Flows]) -> dict[str, pd.DataFrame]:
    """Each origin's and destination's position, in two units that are equally long."""
    places = {}
    for end in ENDS:
        parts = (pd.DataFrame(getattr(flows, f"{end}_xy"), getattr(flows, f"{end}s")) for flows in tables)
        places[end] = pd.concat(parts).groupby(level=0).last()
    if tables[0].geographic:
        longitude, latitude = pd.concat(places.values()).dropna().to_numpy().T
        across_date_line = np.ptp(longitude % 360) < np.ptp(longitude) - 90
        for each in places.values():
            each[0] = (each[0] % 360 if across_date_line else each[0]) * np.cos(np.radians(latitude.mean()))
    return places


class Canvas:
    """Draw in the order of the methods. Pairs and zones come largest first; blue is above zero."""

    def __init__(self, ax: Axes | None, *tables: Flows) -> None:
        if not (located := [flows for flows in tables if has_coordinates(flows)]):
            raise NsimError(
                f"{tables[0].source} has no coordinates to draw a map from. Give a zone table with lon and "
                "lat, or x and y."
            )
        self.ax, self._places, self._keys = axes(ax), _places(located), list[Line2D]()
        self._drawn: list[tuple[np.ndarray, np.ndarray]] = []
        zones = pd.concat(self._places.values()).dropna().drop_duplicates().to_numpy()
        self._extent, self._zoomed = np.ptp(zones, axis=0).max() or 1.0, False
        size = np.clip(2500 / len(zones), 1.2, 16)
        self.ax.scatter(zones[:, 0], zones[:, 1], size, GREY, linewidths=0, rasterized=len(zones) > 100)
        self.ax.set_aspect("equal", "datalim")
        self.ax.set_axis_off()

    def _at(self, end: str, zones: Any) -> np.ndarray:
        return self._places[end].reindex(zones).to_numpy()

    def lines(self, pairs: pd.DataFrame, values: np.ndarray, keys: dict[str, float]) -> None:
        """Widths are in proportion to `values`. `keys` names some values for the legend."""
        start, stop = (self._at(end, pairs[end]) for end in ENDS)
        along, t = (stop - start)[:, None], np.linspace(0, 1, 11)[:, None]
        curves = start[:, None] + t * along + 0.45 * t * (1 - t) * along[..., ::-1] * [-1, 1]
        widths, colours = self._strokes(values[::-1], abs(values[0]))
        style: dict[str, Any] = {"alpha": 0.55, "capstyle": "round", "rasterized": len(values) > 100}
        self.ax.add_collection(LineCollection(list(curves[::-1]), linewidths=widths, colors=colours, **style))
        self.ax.autoscale_view()
        self._drawn += [(start, abs(values)), (stop, abs(values))]
        for text, width, colour in zip(keys, *self._strokes([*keys.values()], abs(values[0])), strict=True):
            self._keys.append(Line2D([], [], color=colour, alpha=0.7, linewidth=width, label=text))

    @staticmethod
    def _strokes(values: Any, greatest: float) -> tuple[np.ndarray, list[str]]:
        return np.maximum(_WIDEST * np.abs(values) / greatest, _THINNEST), _colours(values)

    def discs(self, destinations: pd.Series, values: np.ndarray, keys: dict[str, float]) -> None:
        """Areas are in proportion to `values`."""
        places, scale = self._at("destination", destinations), 130 / abs(values[0])
        style: dict[str, Any] = {"edgecolors": "white", "linewidths": 0.4, "rasterized": len(values) > 100}
        self.ax.scatter(places[:, 0], places[:, 1], scale * abs(values), _colours(values), zorder=2.5, **style)
        self._drawn.append((places, abs(values)))
        for (text, value), colour in zip(keys.items(), _colours([*keys.values()]), strict=True):
            size = (scale * abs(value)) ** 0.5
            self._keys.append(Line2D([], [], linewidth=0, marker="o", ms=size, color=colour, label=text))

    def zoom(self) -> None:
        """Where most of what is drawn lies in a small part of the area, show that part."""
        if not self._drawn:
            return
        places, weights = (np.concatenate(each) for each in zip(*self._drawn, strict=True))
        known = np.isfinite(places).all(1)
        if not known.any():
            return
        bulk = np.quantile(places[known], [0.05, 0.95], axis=0, weights=weights[known], method="inverted_cdf")
        kept = np.vstack([bulk, *(each[:5] for each, _ in self._drawn)])
        low, high = np.nanmin(kept, 0), np.nanmax(kept, 0)
        margin = 0.1 * (high - low).max()
        if 0 < (extent := 12 * margin) < 0.85 * self._extent:
            self._extent, self._zoomed, self.ax.ignore_existing_data_limits = extent, True, True
            self.ax.update_datalim([low - margin, high + margin])
            self.ax.autoscale_view()

    def names(self, destinations: Any) -> None:
        """Name the first few, passing over any that would crowd an earlier one."""
        named, zones = np.empty((0, 2)), destinations[: 4 * _MOST_NAMES]
        for zone, place in zip(zones, self._at("destination", zones), strict=True):
            text = label(zone, _NAME_LENGTH)
            room = self._extent * np.array([0.06 + 0.025 * len(text), 0.09])
            if len(named) < _MOST_NAMES and np.isfinite(place).all() and (abs(named - place) > room).any(1).all():
                named = np.vstack([named, place])
                box = {"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 0.6}
                style: dict[str, Any] = {"ha": "center", "fontsize": "small", "color": INK, "bbox": box}
                self.ax.annotate(text, place, (0, 6), textcoords="offset points", **style).set_in_layout(False)

    def legend(self, title: str) -> Axes:
        where: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "ncols": 2}
        title += "; zoomed in" * self._zoomed
        self.ax.legend(
            handles=self._keys, title=title, frameon=False, fontsize="small", title_fontsize="small", **where
        )
        return self.ax


def _colours(values: Any) -> list[str]:
    return [BLUE if value > 0 else ORANGE for value in values]
