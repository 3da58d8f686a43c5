"""Draw docs/img/readme.png from the bundled flights: `python -m experiments.readme_picture`."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

import nsim_jax as nsim
from nsim_jax import plots
from nsim_jax.data.datasets import dataset
from nsim_jax.report.drawing import ORANGE

PICTURE = Path(__file__).parents[1] / "docs" / "img" / "readme.png"
AIRPORT, GROWTH = "STL", 1.5


def results():
    flights = dataset("us-flights")
    # neural learns from return flows, which for flights nearly give the answer; neural-plain does not.
    comparison = nsim.compare("us-flights", models="neural,neural-plain,tanner,power", replicates=20)
    neural, tanner = nsim.fit(flights, replicates=60), nsim.fit(flights, model="gravity", decay="tanner")
    growth = np.where(flights["destination"] == AIRPORT, GROWTH, 1)
    larger = flights.drop(columns="flow").assign(destination_size=flights["destination_size"] * growth)
    return comparison, neural, tanner, neural.scenario(flights, larger)


def draw(comparison, neural, tanner, scenario):
    figure = Figure((12, 3.7), layout="constrained")
    panels = figure.subfigures(1, 3, width_ratios=[10, 9.5, 12], wspace=0.03)
    titles = (
        "Which model predicts US flights best?",
        "How does distance matter?",
        "What if St. Louis grew by half?",
    )
    for panel, title in zip(panels, titles, strict=True):
        panel.suptitle(title, x=0.01, ha="left", fontsize=12, fontweight="bold")
    left, middle, right = (panel.add_subplot() for panel in panels)

    plots.comparison(comparison, ax=left)
    plots.decay(neural, ax=middle).set_xlabel("Distance, km")
    middle.lines[0].set_label("neural")
    middle.plot("cost", "decay", "--", data=tanner.decay_curve(), color=ORANGE, label="tanner gravity")
    middle.legend(frameon=False, loc="lower right", fontsize="small")
    plots.change_map(scenario, lines=120, ax=right)

    figure.savefig(PICTURE, dpi=150, bbox_inches="tight", pad_inches=0.12)
    # A palette makes the file a third of the size.
    Image.open(PICTURE).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE).save(PICTURE, optimize=True)


if __name__ == "__main__":
    PICTURE.parent.mkdir(exist_ok=True)
    draw(*results())
