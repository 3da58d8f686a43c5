"""Every command and Python entry point, cold and warm, on small and large simulated inputs, beside the peers.

python -m experiments.benchmarks.interfaces [small] [large]
"""

import shutil
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from experiments.benchmarks.timing import nsim_command, process
from experiments.ice_streams import waves
from experiments.simulate import flow_table
from experiments.tables import print_table

SIZES = {"small": (41, 2_000), "large": (301, 200_000)}
"""Zones, and rows of the stream."""
TABLES = """
import numpy as np, pandas as pd
flows = pd.read_csv("flows.csv")
"""
OURS = f"""{TABLES}
import nsim_jax as nsim
changed, sites, model = pd.read_csv("changed.csv"), pd.read_csv("sites.csv"), nsim.load("m.nsim")
nsim.fit, nsim.compare, nsim.reproduce
"""
STREAM = """
import pandas as pd
X = pd.read_csv("stream.csv")
y = X.pop("y")
"""
TIMED = """
from experiments.benchmarks.timing import first_and_warm
print("\\n", *first_and_warm(lambda: {call}, 0.5))
"""


class Job(NamedTuple):
    name: str
    command: str | None
    """The words after `nsim`. A peer's command is a script of its setup and its call."""
    call: str | None
    setup: str = OURS
    is_peer: bool = False


def peer(name, setup, call):
    return Job(f"*{name}*", None, call, setup, is_peer=True)


JOBS = (
    Job("Gravity", "fit flows.csv --model gravity", "nsim.fit(flows, model='gravity').summary()"),
    Job("Gravity, `jit=False`", None, "nsim.fit(flows, model='gravity', jit=False).summary()"),
    peer(
        "pyfixest",
        TABLES + "import pyfixest",
        "pyfixest.fepois('flow ~ np.log(destination_size) + np.log(distance) | origin', flows, vcov='hetero').se()",
    ),
    peer(
        "spint",
        TABLES + "from spint.gravity import Production",
        "Production(*(flows[c].to_numpy() for c in ('flow', 'origin', 'destination_size', 'distance')), 'pow').std_err",
    ),
    Job("Neural", "fit flows.csv", "nsim.fit(flows).summary()"),
    peer(
        "scikit-learn's boosted trees",
        TABLES + "from sklearn.ensemble import HistGradientBoostingRegressor as Trees",
        "Trees(loss='poisson').fit(flows[['distance', 'origin_size', 'destination_size']], flows['flow'])",
    ),
    Job("Neural, 20 replicates", "fit flows.csv --replicates 20", "nsim.fit(flows, replicates=20).summary()"),
    Job(
        "Gravity with a report",
        "fit flows.csv --model gravity --report r.html",
        "nsim.fit(flows, model='gravity', report='r.html')",
    ),
    Job("Read a CSV", None, "nsim.read_flows('flows.csv')"),
    Job("Load and save a model", None, "nsim.load('m.nsim').save('again.nsim')"),
    Job("Predict", "predict m.nsim changed.csv --out out.csv", "model.predict(changed)"),
    Job("Score", None, "model.score(changed)"),
    Job("Decay curve", None, "model.decay_curve()"),
    Job("Scenario", "scenario m.nsim flows.csv changed.csv --out out.csv", "model.scenario(flows, changed)"),
    Job(
        "Rank two scenarios",
        "scenario m.nsim flows.csv changed.csv flows.csv --out out.csv",
        "model.scenarios(flows, {'a': changed, 'b': flows})",
    ),
    Job("Rank 20 sites", "scenario m.nsim flows.csv sites.csv --sites --out out.csv", "model.sites(flows, sites)"),
    Job("Compare, 3 replicates", "compare flows.csv --replicates 3", "nsim.compare(flows, replicates=3)"),
    Job(
        "Reproduce, hybrid, 4 replicates",
        "reproduce flows.csv --method hybrid --hidden 4 --replicates 4",
        "nsim.reproduce(flows, method='hybrid', hidden=4, replicates=4)",
    ),
    Job(
        "ICE",
        "ice learn stream.csv --target y --out out.csv",
        "ICERegressor().learn_many(X, y)",
        STREAM + "from nsim_jax.ice import ICERegressor",
    ),
    peer(
        "river's adaptive tree",
        STREAM + "from river.tree import HoeffdingAdaptiveTreeRegressor as Tree",
        "[(t.predict_one(x), t.learn_one(x, v)) for t in [Tree(seed=0)] for x, v in zip(X.to_dict('records'), y)]",
    ),
    Job("ICE's error table", "ice table", None),
    Job("Help", "--help", None),
)


def write_inputs(folder, zones, rows):
    table = flow_table(zones, seed=12)
    changed = table.assign(distance=table["distance"].where(table["destination"] != "Z00003", table["distance"] / 2))
    sites = table[table["destination"] < "Z00020"].assign(destination=lambda t: "new " + t["destination"])
    X, y = waves(rows, 3, 0.05)
    stream = pd.DataFrame(X).add_prefix("x").assign(y=y)
    for name, frame in {"flows": table, "changed": changed, "sites": sites, "stream": stream}.items():
        frame.to_csv(folder / f"{name}.csv", index=False)
    # The report builds matplotlib's list of fonts, which happens once on a machine and is not timed.
    nsim_command("fit flows.csv --replicates 20 --save m.nsim --report r.html", folder)


def timed(job, folder):
    shutil.rmtree(folder / "cache" / "nsim_jax", ignore_errors=True)
    commands = calls = ["", ""]
    if job.command or job.is_peer:
        words = ["-c", f"{job.setup}\n{job.call}"] if job.is_peer else ["-m", "nsim_jax", *job.command.split()]
        commands = [f"{process(words, folder)[0]:.2f}" for _ in range(2)]
    if job.call:
        process(["-c", job.setup + TIMED.format(call=job.call)], folder)
        calls = [f"{float(seconds):.3f}" for seconds in (folder / "log").read_text().split()[-2:]]
    headings = ("Job", "Command, cold", "Command, again", "Python, first", "Python, again")
    return dict(zip(headings, (job.name, *commands, *calls), strict=True))


def main():
    for size in sys.argv[1:] or SIZES:
        zones, rows = SIZES[size]
        print(f"Seconds on {zones * (zones - 1):,} pairs and a stream of {rows:,} rows:\n")
        with tempfile.TemporaryDirectory() as name:
            write_inputs(Path(name), zones, rows)
            print_table(timed(job, Path(name)) for job in JOBS)


if __name__ == "__main__":
    main()
