"""Named things side by side, with their intervals: models, scenarios, sites and zones."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from nsim_jax.api.comparison import Comparison
from nsim_jax.api.scenario import Scenario
from nsim_jax.api.screening import Ranking, Sites
from nsim_jax.data.flows import ENDS
from nsim_jax.errors import NsimError, check_choice, first_few
from nsim_jax.report.drawing import BLUE, GREY, INK, ORANGE, axes, label, plain_ticks
from nsim_jax.report.selection import moved

_MOST_LINKED = 100


def _rows(ax: Axes, labels: Iterable[str]) -> np.ndarray:
    """Name a row for each label, from the top down."""
    names = list(labels)
    ax.set_yticks(range(len(names)), names, fontsize="small" if len(names) > 8 else None)
    spare = max(0.6, (4 - len(names)) / 2)
    ax.set_ylim(len(names) - 1 + spare, -spare)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    ax.locator_params(axis="x", nbins=5)
    plain_ticks(ax.xaxis)
    ax.grid(axis="x", color=GREY, alpha=0.35, linewidth=0.6)
    ax.set_axisbelow(True)
    return np.arange(len(names))


def _bars(ax: Axes, labels: Iterable[str], values: Any, what: str, band: Any = None, level: float = 0) -> Axes:
    rows = _rows(ax, labels)
    ax.barh(rows, values, 0.66, color=[BLUE if value >= 0 else ORANGE for value in values], alpha=0.75)
    ax.axvline(0, color=INK, linewidth=0.8)
    if band is not None and np.isfinite(low_high := np.asarray(band, float)).any():
        ax.hlines(rows, *low_high.T, color=INK, linewidth=1.4)
        what += f"\nwith {level:.0%} intervals"
    ax.set_xlabel(what)
    return ax


def comparison(result: Comparison, *, ax: Axes | None = None) -> Axes:
    """Each model's held-out KLIC in each replicate, best first. A line joins one replicate's scores."""
    ax, table = axes(ax), result.table
    scores = result.replicates.pivot(index="model", columns="replicate", values="klic_test")
    scores = scores.loc[table["model"]].to_numpy()
    scores = np.where(np.isfinite(scores), scores, np.nan)
    rows = _rows(ax, (f"{label(name)}\n{mean:.4f}" for name, mean in zip(table["model"], table["klic"], strict=True)))
    heights = rows[:, None] + np.linspace(-0.14, 0.14, scores.shape[1])
    ax.plot(scores[:, :_MOST_LINKED], heights[:, :_MOST_LINKED], color=GREY, linewidth=0.5, alpha=0.5)
    dots = {"alpha": 0.6, "linewidths": 0, "zorder": 2.5, "rasterized": scores.size > 1000}
    ax.scatter(scores, heights, 16, BLUE, label="One replicate", **dots)  # type: ignore[arg-type]
    ax.plot(table["klic"], rows, "|", color=INK, markersize=26, markeredgewidth=2, zorder=3, label="Mean")
    ax.set_xlabel(f"KLIC on held-out {result.settings['holdout']} (lower is better)")
    ax.legend(frameon=False, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1), markerscale=0.7)
    return ax


def differences(result: Comparison, *, ax: Axes | None = None) -> Axes:
    """How far each model's KLIC lies above the best one's, on the same replicates."""
    table = result.differences
    what = f"KLIC above that of {label(result.table['model'][0])}"
    return _bars(axes(ax), map(label, table["model"]), table["difference"], what, table[["low", "high"]], 0.95)


def ranking(result: Ranking | Sites, *, top: int = 15, ax: Axes | None = None) -> Axes:
    """The best scenarios by the measure that ranked them, or the best sites by the flow that they draw."""
    table = result.ranking.head(top)
    if isinstance(result, Sites):
        names, values, measure, what = table["site"], table["inflow"], "inflow", "Flow drawn"
    else:
        names, values, measure = table["scenario"], table[f"{result.by}_change"], result.by
        what = f"Change in {measure.replace('_', ' ')}"
    band = table[[f"{measure}_low", f"{measure}_high"]]
    ax = _bars(axes(ax), map(label, names), values, what, band, result.level)
    if measure == "mean_cost":  # Here a fall is the gain.
        for bar, value in zip(ax.containers[-1], values, strict=True):
            bar.set_facecolor(BLUE if value <= 0 else ORANGE)
    return ax


def taken(result: Sites, site: str | None = None, *, top: int = 10, ax: Axes | None = None) -> Axes:
    """The existing destinations that lose most to one site, by default the best."""
    site = result.taken.index[0] if site is None else str(site)
    if site not in result.taken.index:
        raise NsimError(f"There is no site {site!r}; the sites are {first_few(result.taken.index)}.")
    losses = result.taken.loc[site].nlargest(top)
    return _bars(axes(ax), map(label, losses.index), -losses, f"Change in inflow\nwhen {label(site)} opens")


def changes(scenario: Scenario, of: str = "destinations", *, top: int = 12, ax: Axes | None = None) -> Axes:
    """The `destinations`, `origins` or `pairs` whose flow changes most."""
    measures = {"destinations": "inflow", "origins": "outflow", "pairs": "flow"}
    check_choice("of", of, measures)
    table, ax = moved(getattr(scenario, of), top).sort_values("change", ascending=False), axes(ax)
    ends = [table[end] for end in ENDS if end in table]
    names = [" → ".join(label(zone, 28 // len(ends)) for zone in zones) for zones in zip(*ends, strict=True)]
    if "period" in table:
        names = [f"{name}, {label(period, 10)}" for name, period in zip(names, table["period"], strict=True)]
    if table.empty:
        ax.text(0.5, 0.75, f"No {measures[of]} changes", ha="center", transform=ax.transAxes)
    band = table[["change_low", "change_high"]]
    return _bars(ax, names, table["change"], f"Change in {measures[of]}", band, scenario.level)
