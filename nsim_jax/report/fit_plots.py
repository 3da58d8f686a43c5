"""How a model fits a table, and what it has learnt of cost."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, LogNorm
from matplotlib.ticker import PercentFormatter

from nsim_jax.api.fitted import Fit
from nsim_jax.models.profile import cost_of
from nsim_jax.report.agreement import Agreement, agreement
from nsim_jax.report.drawing import BLUE, GREY, INK, ORANGE, axes, label, plain_ticks, short

_MOST_POINTS = 4000
_BINS = 72
_FINE = 4096
_MOST_BLOCKS = 130
_MOST_NAMES = 16
_DENSITY = LinearSegmentedColormap.from_list("density", ["#c9def1", BLUE, "#0a2540"])
_SIGNED = LinearSegmentedColormap.from_list("signed", [ORANGE, "#ffffff", BLUE]).with_extremes(bad="#b4b9bf")


def _log_bins(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Each value's bin among geometric edges. Values beyond them go to the outer bins."""
    steps = np.log(np.maximum(values, edges[0]) / edges[0]) / np.log(edges[1] / edges[0])
    return np.minimum(steps.astype(np.int32), len(edges) - 2)


def observed_predicted(fit: Fit | Agreement, data: Any = None, *, ax: Axes | None = None) -> Axes:
    """Each pair's observed flow against its predicted one, on log scales, with a row for observed zeros."""
    both = agreement(fit, data)
    known = both.known()
    observed, predicted, ax = both.observed[known], both.predicted[known], axes(ax)
    high = 1.3 * max(observed.max(), predicted.max())
    least = max(observed.min(where=observed > 0, initial=high), high * 1e-9) / 1.3
    left = np.clip(predicted.min() / 1.3, least / 100, least)
    zero = least / (high / least) ** 0.08
    has_zeros = observed.min() == 0
    bottom = zero * (zero / least) ** 0.5 if has_zeros else left
    across, heights = np.geomspace(left, high, _BINS + 1), np.where(observed > 0, observed.clip(least), zero)
    column = _log_bins(predicted, across)
    ax.set(xscale="log", yscale="log", xlim=(left, high), ylim=(bottom, high))
    if len(observed) <= _MOST_POINTS:
        few = len(observed) < 300
        size, alpha = (22, 0.7) if few else (7, 0.35)
        ax.scatter(predicted.clip(left), heights, size, BLUE, alpha=alpha, linewidths=0, rasterized=not few)
    else:
        up = np.geomspace(bottom, high, _BINS + 1)
        counts = np.bincount(_log_bins(heights, up) * _BINS + column, minlength=_BINS**2).reshape(_BINS, -1)
        norm = LogNorm(1, max(counts.max(), 10))
        mesh = ax.pcolormesh(across, up, counts, norm=norm, cmap=_DENSITY, rasterized=True)
        plain_ticks(ax.figure.colorbar(mesh, ax=ax, label="Pairs", aspect=30).ax.yaxis)
    ax.plot([least, high], [least, high], color=INK, linewidth=0.8, label="Equal")
    pairs, seen, expected = (np.bincount(column // 3, each) for each in (None, observed, predicted))
    if (full := (pairs >= 20) & (seen >= least * pairs)).sum() > 3:
        means = expected[full] / pairs[full], seen[full] / pairs[full]
        ax.plot(*means, color=ORANGE, linewidth=1.6, label="Mean observed")
    plain_ticks(ax.xaxis)
    plain_ticks(ax.yaxis)
    if has_zeros:
        ticks = [tick for tick in ax.get_yticks() if least <= tick <= high]
        ax.set_yticks([zero, *ticks], ["0", *map(short, ticks)])
        ax.set_yticks([], minor=True)
        ax.axhline(np.sqrt(zero * least), color=GREY, linewidth=0.6, linestyle=":")
    ax.set(xlabel="Predicted flow", ylabel="Observed flow")
    ax.legend(frameon=False, loc="upper left")
    return ax


def _banded(cost: np.ndarray, flows: Sequence[np.ndarray], bands: int) -> tuple[np.ndarray, list[np.ndarray]]:
    """Equal bands and each flow's share in them. The dearest 0.5%, which would squeeze the rest, stay out."""
    low, step = cost.min(), (np.ptp(cost) or 1.0) / (_FINE - 1)
    fine = ((cost - low) / step).astype(np.int32)
    shares = [np.bincount(fine, flow, _FINE + bands) / flow.sum() for flow in flows]
    width = max(int(np.searchsorted(share.cumsum(), 0.995)) for share in shares) // bands + 1
    edges = low + np.arange(bands + 1) * width * step
    return edges, [share[: bands * width].reshape(bands, width).sum(1) for share in shares]


def trip_lengths(fit: Fit | Agreement, data: Any = None, *, ax: Axes | None = None) -> Axes:
    """The share of the observed and of the predicted flow in each band of cost."""
    both = agreement(fit, data)
    known = both.known()
    cost, ax = both.at(cost_of(both.flows), known), axes(ax)
    flows = both.observed[known], both.predicted[known]
    bands = int(np.clip(np.sqrt(len(cost)), 6, 40))
    edges, shares = _banded(cost, flows, bands)
    if shares[0][0] > 0.5 and cost.min() > 0:  # Most trips would hide in the first band.
        edges, shares = _banded(np.log(cost), flows, bands)
        edges = np.exp(edges)
        ax.set_xscale("log")
    else:
        ax.locator_params(axis="x", nbins=6)
    styles: dict[str, dict[str, Any]] = {
        "Observed": {"fill": True, "color": GREY},
        "Predicted": {"color": BLUE, "linewidth": 1.8},
    }
    for (name, style), share, flow in zip(styles.items(), shares, flows, strict=True):
        ax.stairs(share, edges, label=f"{name}, mean {short(flow @ cost / flow.sum())}", **style)
    ax.set(xlabel=label(both.flows.cost_name, 40), ylabel="Share of the flow", xlim=edges[[0, -1]])
    ax.margins(y=0.25)
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.locator_params(axis="y", steps=[1, 2, 5, 10])
    plain_ticks(ax.xaxis)
    ax.legend(frameon=False, loc="upper right")
    return ax


def decay(fit: Fit, *, level: float = 0.9, ax: Axes | None = None) -> Axes:
    """Attraction by cost over the fitted range, relative to the median trip's, with the replicates' band."""
    curve, ax = fit.decay_curve(level=level), axes(ax)
    ax.set(xscale="log", yscale="log")
    ax.plot(curve["cost"], curve["decay"], color=BLUE, linewidth=1.8, label="Estimate")
    if curve["decay_low"].notna().any():
        band = curve["cost"], curve["decay_low"], curve["decay_high"]
        ax.fill_between(*band, color=BLUE, alpha=0.22, linewidth=0, label=f"{level:.0%} interval")
    median = fit.profile.median_cost
    if median > 0:
        ax.plot(median, 1, "o", color=INK, markersize=5, label=f"Median trip, {short(median)}")
    # An exponential decay falls through dozens of decades where no trips are left.
    top = min(np.nanmax(curve[["decay", "decay_high"]]), 1e6)
    ax.set_ylim(max(np.nanmin(curve[["decay", "decay_low"]]), 1e-6) / 1.5, top * 1.5)
    plain_ticks(ax.xaxis)
    plain_ticks(ax.yaxis)
    cost = next((term.column for term in fit.model.terms if term.role == "cost"), "cost")
    ax.set(xlabel=label(cost, 40), ylabel="Attraction (median trip = 1)")
    ax.legend(frameon=False, loc="lower left" if curve["decay"].iloc[0] >= 1 else "lower center")
    return ax


def _blocks(zones: pd.Index) -> tuple[np.ndarray, pd.Index]:
    """Each zone's block, in the order of the codes (9 before 10), and each block's first zone."""
    numbers = pd.to_numeric(zones, errors="coerce").to_numpy(float)
    order = np.arange(len(zones)) if np.isnan(numbers).any() else np.argsort(numbers, kind="stable")
    size = -(-len(zones) // _MOST_BLOCKS)
    return np.argsort(order) // size, zones[order[::size]]


def residuals(fit: Fit | Agreement, data: Any = None, *, ax: Axes | None = None) -> Axes:
    """Pearson residuals by origin and destination, over all periods. Past 130 zones, a cell is a block."""
    both = agreement(fit, data)
    known, flows, ax = both.known(), both.flows, axes(ax)
    (row, rows), (column, columns) = _blocks(flows.origins), _blocks(flows.destinations)
    block = both.at(row[flows.origin] * len(columns) + column[flows.destination], known)
    observed, predicted = (
        np.bincount(block, flow[known], len(rows) * len(columns)).reshape(len(rows), -1)
        for flow in (both.observed, both.predicted)
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        residual = (observed - predicted) / np.sqrt(predicted)
    limit = np.quantile(abs(residual[np.isfinite(residual)]), 0.98) or 1.0
    image = ax.imshow(residual, _SIGNED, vmin=-limit, vmax=limit, aspect="auto", interpolation="nearest")
    bar = ax.figure.colorbar(image, ax=ax, extend="both", aspect=30)
    bar.set_label("(observed \N{MINUS SIGN} predicted) / √predicted")
    plain_ticks(bar.ax.yaxis)
    for axis, end, first, zones in (
        (ax.yaxis, "Origin", rows, flows.origins),
        (ax.xaxis, "Destination", columns, flows.destinations),
    ):
        ticks = range(0, len(first), -(-len(first) // _MOST_NAMES))
        axis.set_ticks(ticks, [label(first[tick], 14) for tick in ticks], fontsize="small")
        size = -(-len(zones) // _MOST_BLOCKS)
        axis.set_label_text(end if size == 1 else f"{end}s, in blocks of {size:,}")
    ax.tick_params(axis="x", labelrotation=90)
    ax.spines[:].set_visible(False)
    return ax
