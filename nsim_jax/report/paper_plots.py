"""Plots of a `Reproduction`. Each draws on the axes `ax`, or on a new figure, and returns the axes."""

from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nsim_jax.api.reproduce_result import Reproduction
from nsim_jax.files import PathLike, replacing
from nsim_jax.report.drawing import BLUE, GREY, INK, ORANGE, axes, plain_ticks

COLOURS = {"gradient": ORANGE, "alopex": BLUE, "hybrid": INK}


def _draw_gravity(result: Reproduction, ax: Axes) -> None:
    """A level line at each gravity model's mean test KLIC."""
    for row, style in zip(result.gravity_table.itertuples(), (":", "-."), strict=False):
        ax.axhline(row.klic_test, color=GREY, linestyle=style, label=f"{row.model} gravity")


def klic_by_hidden(result: Reproduction, ax: Axes | None = None) -> Axes:
    """Mean test KLIC against the number of units, beside the published figures and gravity."""
    ax = axes(ax)
    for method, rows in result.table.sort_values("hidden").groupby("method"):
        ax.plot(rows["hidden"], rows["klic_test"], "o-", color=COLOURS[method], label=method)
        if "published_test" in rows and rows["published_test"].notna().any():
            style: dict[str, Any] = {"color": COLOURS[method], "markerfacecolor": "none", "linewidth": 0.8}
            ax.plot(rows["hidden"], rows["published_test"], "o--", label=f"{method}, published", **style)
    _draw_gravity(result, ax)
    ax.set(xlabel="Product units, H", ylabel="Mean test KLIC", xticks=result.settings["hidden"])
    ax.legend(frameon=False, fontsize="small", loc="center left", bbox_to_anchor=(1, 0.5))
    return ax


def learning_curves(result: Reproduction, ax: Axes | None = None, hidden: int | None = None) -> Axes:
    """Mean KLIC of the best weights so far, for `hidden` units: by default, those best on validation."""
    ax, table = axes(ax), result.table
    if hidden is None:
        hidden = int(table.sort_values("klic_validation")["hidden"].iloc[0])
    curves = result.curves.merge(table.loc[table["hidden"] == hidden, ["method", "hidden", "step"]])
    for method, rows in curves[curves["steps"] > 0].groupby("method"):
        for sample, dashes in (("test", "-"), ("validation", "--"), ("train", ":")):
            line: dict[str, Any] = {
                "color": COLOURS[method],
                "label": f"{method}, {sample}",
                "marker": "." * (len(rows) == 1),
            }
            ax.plot(rows["steps"], rows[f"klic_{sample}"], linestyle=dashes, **line)
    ax.set(xlabel=f"Steps, with H = {hidden}", ylabel="Mean KLIC of the best weights so far", xscale="log")
    plain_ticks(ax.xaxis)
    ax.legend(frameon=False, fontsize="small", loc="center left", bbox_to_anchor=(1, 0.5))
    return ax


def write_plots(result: Reproduction, folder: PathLike) -> None:
    for name, plot in (("klic", klic_by_hidden), ("curves", learning_curves)):
        figure = Figure((7.5, 3.8), layout="constrained")
        plot(result, figure.subplots())
        with replacing(Path(folder, f"{name}.png")) as temporary:
            figure.savefig(temporary, dpi=110)
