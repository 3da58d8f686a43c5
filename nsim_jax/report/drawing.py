"""What the plots share: colours, axes and labels."""

from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

BLUE, ORANGE, GREY, INK = "#1f66a8", "#d1600f", "#aab2bb", "#22282e"
"""Blue against orange holds up under the common kinds of colour blindness."""


def axes(ax: Axes | None) -> Axes:
    """The given axes, or those of a new pyplot figure."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def label(name: object, longest: int = 24) -> str:
    """A user's text, cut in the middle if long, and marked so that it is not drawn as mathematics."""
    text = "".join(each if each.isprintable() else " " for each in str(name))
    if len(text) > longest:
        text = f"{text[: longest // 2]}…{text[1 - longest // 2 :]}"
    return text.replace("$", r"\$")


def short(value: float, _: object = None) -> str:
    """A number in few characters: 0.25, 1,500, 20k, 3.5M."""
    for unit, least, suffix in ((1e12, 1e12, "T"), (1e9, 1e9, "G"), (1e6, 1e6, "M"), (1e3, 1e4, "k")):
        if abs(value) >= least:
            return f"{value / unit:,.4g}{suffix}"
    return f"{value:,.4g}"


def plain_ticks(axis: Axis) -> None:
    """Numbers as people write them. Call it after setting the scale and the limits."""
    axis.set_major_formatter(FuncFormatter(short))
    if axis.get_scale() == "log":
        low, high = sorted(axis.get_view_interval())
        subs = (1, 2, 5) if high < 150 * low else (1,)
        axis.set_major_locator(LogLocator(subs=subs, numticks=6 if isinstance(axis, XAxis) else 9))
        axis.set_minor_formatter(NullFormatter())
