"""What each kind of result puts on its page, besides its summary."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from functools import partial, singledispatch
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from nsim_jax.api.comparison import Comparison
from nsim_jax.api.fitted import Fit
from nsim_jax.api.reproduce_result import Reproduction
from nsim_jax.api.scenario import Scenario
from nsim_jax.api.screening import Ranking, Sites
from nsim_jax.api.summary import number
from nsim_jax.data.flows import Flows
from nsim_jax.report import paper_plots, plots
from nsim_jax.report.agreement import agreement
from nsim_jax.report.canvas import has_coordinates
from nsim_jax.report.selection import moved

_SITES_SHOWN = 20
_INTERVALS = (
    "Intervals come from refitting the model to resampled flows. They cover the uncertainty of its weights, "
    "and not errors in the inputs, a wrong choice of model or chance in future counts."
)


class Picture(NamedTuple):
    title: str
    caption: str
    draw: Callable[..., Any]
    """Takes the keyword `ax`."""


@dataclass(frozen=True)
class Contents:
    kind: str
    pictures: list[Picture]
    settings: dict[str, dict[str, Any]]
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


@singledispatch
def contents(result: object, fit: Fit | None = None) -> Contents:
    raise TypeError(f"There is no page for a {type(result).__name__}.")


def _table(flows: Flows) -> dict[str, Any]:
    size = {"origins": len(flows.origins), "destinations": len(flows.destinations)}
    periods = {"periods": len(flows.periods)} if len(flows.periods) > 1 else {}
    rules = {name: value for name, value in flows.options.items() if name != "like" and value is not None}
    return {"data": flows.source, **size, **periods, **flows.options.get("like", {}), **rules}


def _model(fit: Fit) -> dict[str, Any]:
    """The keywords of `fit` that bear on this kind of model."""
    settings = asdict(fit.settings)
    settings["fix"] = settings.pop("fixed")
    only = {"gravity": ("decay", "origin_decay"), "neural": ("pair_effects",), "paper": ("method", "hidden")}
    others = {name for kind, names in only.items() if kind != fit.model.kind for name in names}
    return {"data": fit.source} | {name: value for name, value in settings.items() if name not in others}


def _decay(fit: Fit | None, level: float = 0.9) -> list[Picture]:
    if fit is None or fit.model.kind == "radiation":
        return []
    caption = "How a destination's attraction changes with cost, all else equal, over the fitted range."
    return [Picture("Decay with cost", caption, partial(plots.decay, fit, level=level))]


@contents.register
def _fit(result: Fit, fit: Fit | None = None) -> Contents:
    settings = {"Model": _model(result)} | ({} if result.flows is None else {"Table": _table(result.flows)})
    if result.flows is None or not result.metrics:
        return Contents("Fitted model", _decay(result), settings)
    both = agreement(result)
    pictures = [
        Picture(
            "Observed against predicted",
            "Pairs above the diagonal carry more than the model gives them. These are the flows that it was "
            "fitted to; a comparison scores models on held-out flows.",
            partial(plots.observed_predicted, both),
        ),
        Picture(
            "Trip lengths",
            "The share of the flow in each band of cost. A good model follows the grey outline.",
            partial(plots.trip_lengths, both),
        ),
        *_decay(result),
        Picture(
            "Where the model misses",
            "Blue pairs carry more than predicted, orange pairs less; grey pairs have no known flow. "
            "Stripes or patches point to something that the model leaves out.",
            partial(plots.residuals, both),
        ),
    ]
    if has_coordinates(result.flows):
        caption = "Width is in proportion to flow. Each line runs clockwise from origin to destination."
        pictures.append(Picture("Largest predicted flows", caption, partial(plots.flow_map, both)))
    return Contents("Fitted model", pictures, settings)


@contents.register
def _comparison(result: Comparison, fit: Fit | None = None) -> Contents:
    caption = "A grey line joins the models' scores on one sample. Under each name is its mean."
    pictures = [Picture("Scores on held-out flows", caption, partial(plots.comparison, result))]
    if len(result.differences):
        caption = "Where an interval stays right of zero, that model is worse than the best by more than chance."
        pictures.append(Picture("Distance from the best model", caption, partial(plots.differences, result)))
    return Contents("Model comparison", pictures, {"Comparison": result.settings, "Table": _table(result.flows)})


def _legend_below(plot: Callable[..., Axes], result: Reproduction, ax: Axes) -> None:
    """A legend at the side would take half of a phone's width."""
    where: dict[str, Any] = {"loc": "outside lower center", "ncols": 2}
    plot(result, ax=ax).legend().remove()
    ax.figure.legend(frameon=False, fontsize="small", **where)


@contents.register
def _reproduction(result: Reproduction, fit: Fit | None = None) -> Contents:
    pictures = [
        Picture(
            "Test error by size of network",
            "Means over the replicates; lower is better. All of our models saw the same samples.",
            partial(_legend_below, paper_plots.klic_by_hidden, result),
        ),
        Picture(
            "Progress of the searches",
            "For the size of network that did best on validation.",
            partial(_legend_below, paper_plots.learning_curves, result),
        ),
    ]
    return Contents("The paper's experiment", pictures, {"Experiment": result.settings})


def _with_model(own: Contents, result: Scenario | Ranking | Sites, fit: Fit | None) -> Contents:
    """The reader of a page about what a model predicts needs to see that model too."""
    if fit is None:
        return own
    notes = [f"Of the model: {note}" for note in fit.notes if note not in result.notes]
    return replace(
        own,
        pictures=own.pictures + _decay(fit, result.level),
        settings=own.settings | {"Model": _model(fit)},
        notes=notes + [_INTERVALS] * (fit.model.replicates is not None),
    )


@contents.register
def _scenario(result: Scenario, fit: Fit | None = None) -> Contents:
    pictures = []
    if has_coordinates(result.base, result.changed):
        caption = (
            "Blue gains and orange loses. Each line runs clockwise from origin to destination; "
            "a disc is the change in all flow into a zone."
        )
        pictures.append(Picture("Where flows change", caption, partial(plots.change_map, result)))
    captions = {
        "destinations": "The change in all flow into the zone.",
        "origins": "The change in all flow out of the zone.",
        "pairs": "The change in flow from origin to destination.",
    }
    for of, caption in captions.items():
        if len(moved(getattr(result, of), 1)):
            title = f"{of.capitalize()} that change most"
            pictures.append(Picture(title, caption, partial(plots.changes, result, of)))
    settings = {"base": result.base.source, "changed": result.changed.source, "level": result.level}
    own = Contents("Scenario", pictures, {"Scenario": settings, "Base table": _table(result.base)})
    return _with_model(own, result, fit)


@contents.register
def _ranking(result: Ranking, fit: Fit | None = None) -> Contents:
    caption = "Each scenario alone against the base, best first."
    pictures = [Picture("Ranking", caption, partial(plots.ranking, result))]
    own = Contents("Ranked scenarios", pictures, {"Ranking": {"by": result.by, "level": result.level}})
    return _with_model(own, result, fit)


def _losers(losses: pd.Series) -> str:
    return "; ".join(f"{number(loss)} from {name}" for name, loss in losses[losses > 0].nlargest(3).items())


@contents.register
def _sites(result: Sites, fit: Fit | None = None) -> Contents:
    pictures = [
        Picture(
            "Ranking",
            "The flow that each site would draw if it alone opened.",
            partial(plots.ranking, result),
        ),
        Picture(
            "Who loses to the best site",
            "Each origin's total is fixed, so all that a site draws comes from existing destinations.",
            partial(plots.taken, result),
        ),
    ]
    shown = result.taken.head(_SITES_SHOWN)
    losers = pd.DataFrame({"site": shown.index, "largest takings": np.array(shown.apply(_losers, axis=1))})
    own = Contents("Ranked sites", pictures, {"Ranking": {"level": result.level}}, {"What each site takes": losers})
    return _with_model(own, result, fit)
