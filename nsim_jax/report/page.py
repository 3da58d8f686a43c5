"""A result as one HTML page that needs no other file, no network and no script."""

import base64
import io
import platform
import warnings
from collections.abc import Callable, Mapping
from importlib.metadata import version
from typing import Any, BinaryIO

import jinja2
import matplotlib.style
import pandas as pd
from matplotlib.figure import Figure

import nsim_jax
from nsim_jax.api.fitted import Fit
from nsim_jax.api.summary import Result, number
from nsim_jax.files import PathLike, replacing
from nsim_jax.report.contents import contents
from nsim_jax.report.selection import ROUNDING

_LIBRARIES = ("jax", "jaxlib", "optax", "numpy", "scipy", "pandas", "matplotlib")
_MOST_ROWS = 1000
_PAGE_INCHES = (4.8, 3.7)
# The browser draws an SVG's text, in whatever script. A fixed salt makes the same result the same file.
_STYLE = ("default", {"svg.fonttype": "none", "svg.hashsalt": "nsim"})
_TERMS = {
    "klic": "How far the predicted shares of the flow lie from the observed ones. Zero is a perfect match.",
    "cpc": "The share of the flow that the model places on the right pair. One is a perfect match.",
    "srmse": "The root mean squared error over the mean flow.",
    "r2": "The squared correlation of observed and predicted flows.",
    "se": "Standard error.",
    "klic_sd": "Standard deviation over the replicates.",
    "test": "KLIC on pairs that the search never saw. It is zero for a perfect match of the flows' shares.",
    "share_lower": "The share of replicates in which the first is the better.",
    "best": "The share of replicates in which the site ranks first.",
}


def _render(draw: Callable[..., Any], file: BinaryIO, kind: str, inches: tuple[float, float]) -> None:
    """Without pyplot, and in matplotlib's default style whatever the user's."""
    with matplotlib.style.context(_STYLE):  # type: ignore[arg-type]
        figure = Figure(inches, layout="constrained")
        draw(ax=figure.add_subplot())
        figure.savefig(file, format=kind, dpi=170, metadata={"Date": None, "Creator": None, "Type": None})


def _svg_address(draw: Callable[..., Any]) -> str:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        _render(draw, buffer, "svg", _PAGE_INCHES)
    return f"data:image/svg+xml;base64,{base64.b64encode(buffer.getvalue()).decode()}"


def _cells(column: pd.Series) -> list[str]:
    if pd.api.types.is_float_dtype(column):
        return [f"{value:,.0f}" if 1e3 <= abs(value) < 1e4 else number(value) for value in column]
    return [f"{value:,}" if isinstance(value, int) else "" if pd.isna(value) else str(value) for value in column]


def _heading(name: str) -> str:
    """An interval's ends follow the column that they belong to, so one word names them."""
    return name.rpartition("_")[2] if name.endswith(("_low", "_high")) else name.replace("_", " ")


def _table(title: str, frame: pd.DataFrame) -> dict[str, Any]:
    if "base" in frame:  # A total that the constraint holds changes by rounding alone.
        changes = frame.filter(regex="^change(_|$)")
        frame = frame.assign(**changes.mask(changes.abs().lt(ROUNDING * frame["base"], axis=0), 0.0))
    columns = [column for _, column in frame.head(_MOST_ROWS).items() if column.notna().any()]
    return {
        "title": title,
        "names": [str(column.name) for column in columns],
        "numeric": [pd.api.types.is_numeric_dtype(column) for column in columns],
        "rows": list(zip(*map(_cells, columns), strict=True)),
        "left_out": max(len(frame) - _MOST_ROWS, 0),
    }


def _setting(value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{name}={each}" for name, each in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(map(str, value))
    return "" if value is None else str(value)


def write_page(result: Result, path: PathLike, fit: Fit | None = None) -> None:
    """Write a result's page. `fit` is the model behind a scenario or a ranking."""
    own, summary = contents(result, fit), result.summary()
    tables = [_table(*each) for each in (summary.tables | own.tables).items() if len(each[1])]
    names = {name for table in tables for name in table["names"]}
    versions = {"nsim_jax": nsim_jax.__version__, "Python": platform.python_version()}
    settings = own.settings | {"Versions": versions | {name: version(name) for name in _LIBRARIES}}
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("nsim_jax.report", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(setting=_setting, heading=_heading)
    page = environment.get_template("page.html").render(
        kind=own.kind,
        summary=summary,
        pictures=[(picture, _svg_address(picture.draw)) for picture in own.pictures],
        tables=tables,
        terms={name: meaning for name, meaning in _TERMS.items() if name in names},
        notes=[*summary.notes, *own.notes],
        settings=settings,
    )
    with replacing(path) as temporary:
        temporary.write_text(page, "utf-8", "replace")


def write_main_plot(result: Result, path: PathLike) -> None:
    """Write the first plot of a result's page as PNG."""
    with replacing(path) as temporary, temporary.open("wb") as file:
        _render(contents(result).pictures[0].draw, file, "png", (7, 4.2))
