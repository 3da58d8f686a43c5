"""Test KLIC against search time for gradient descent, Alopex and the hybrid, on the same 60 replicates.

    python -m experiments.search_time [--data austria-telecom] [--hidden 4] [--out search_time.png]

Each point is a whole run with a limit on its steps, the last with none. Compilation is left out.
"""

import argparse
import time

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import nsim_jax as nsim
from experiments.tables import print_table
from nsim_jax.cli.startup import start_jax
from nsim_jax.core.resampling import Samples, bootstrap
from nsim_jax.models.paper.fitting import fit_paper
from nsim_jax.models.paper.scores import has_gravity, score_gravity, score_weights
from nsim_jax.models.paper.settings import MAX_STEPS, REPLICATES
from nsim_jax.models.paper.table import Layout, lay_out
from nsim_jax.report.drawing import GREY, axes, plain_ticks
from nsim_jax.report.paper_plots import COLOURS

LIMITS = {
    "gradient": (400, 1600, 6400, 20_000, MAX_STEPS),
    "alopex": (400, 1600, 6400, 20_000, MAX_STEPS),
    "hybrid": (800, 820, 860, MAX_STEPS),
}


def measure(layout: Layout, samples: Samples, hidden: int, seed: int) -> pd.DataFrame:
    points = []
    for method, limits in LIMITS.items():
        settings = {"method": method, "hidden": hidden, "seed": seed, "redraw": False}
        fit_paper(layout, *samples[:2], max_steps=2, **settings)
        for limit in limits:
            wall, cpu = time.perf_counter(), time.process_time()
            fit = fit_paper(layout, *samples[:2], max_steps=limit, **settings)
            wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
            test = np.nanmean(score_weights(layout, fit.weights[:, None], samples).klic[:, 0, 2])
            points.append((method, fit.steps.mean(), wall, cpu, test))
    return pd.DataFrame(points, columns=["method", "steps", "wall", "cpu", "test"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", default="austria-telecom")
    parser.add_argument("--hidden", type=int, default=4)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", default="search_time.png")
    options = parser.parse_args()
    start_jax()
    layout = lay_out(nsim.read_flows(options.data))
    samples = bootstrap(len(layout.known), options.seed, np.arange(REPLICATES))
    points = measure(layout, samples, options.hidden, options.seed)

    ends = points.groupby("method", sort=False).last()
    print_table(
        {
            "Search": end.Index,
            "Mean steps": f"{end.steps:,.0f}",
            "Seconds": f"{end.wall:.2f}",
            "CPU seconds": f"{end.cpu:.2f}",
            "Share of Alopex's CPU time": f"{end.cpu / ends['cpu']['alopex']:.3f}",
            "Mean test KLIC": f"{end.test:.4f}",
        }
        for end in ends.itertuples()
    )

    figure = Figure((6.5, 3.8), layout="constrained")
    ax = axes(figure.subplots())
    for method, line in points.groupby("method"):
        ax.plot(line["cpu"], line["test"], "o-", color=COLOURS[method], label=method)
    if has_gravity(layout):
        tanner = np.nanmean(score_gravity(layout, "tanner", samples).klic[:, 2])
        ax.axhline(tanner, color=GREY, linestyle="-.", label="tanner gravity")
    ax.set(
        xlabel=f"CPU seconds for {REPLICATES} replicates, H = {options.hidden}",
        ylabel="Mean test KLIC",
        xscale="log",
    )
    plain_ticks(ax.xaxis)
    ax.legend(frameon=False)
    figure.savefig(options.out, dpi=110)


if __name__ == "__main__":
    main()
