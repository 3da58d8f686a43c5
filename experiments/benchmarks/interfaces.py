"""Every command and its Python call, cold and warm, on a small and a large simulated table."""

import os
import tempfile
from contextlib import chdir
from functools import partial
from pathlib import Path

import pandas as pd

import nsim_jax as nsim
from experiments.benchmarks.timing import PYFIXEST_SCRIPT, first_and_warm, nsim_command, process
from experiments.ice_streams import waves
from experiments.simulate import flow_table
from experiments.tables import print_table
from nsim_jax.ice import ICERegressor

SIZES = {"small": (41, 2_000), "large": (301, 200_000)}
"""Zones, and rows of the stream."""


def jobs(zones, rows):
    """Write the inputs to the working folder. Each job is a command and the like call on frames in memory."""
    table = flow_table(zones, seed=12)
    changed = table.assign(distance=table["distance"].where(table["destination"] != "Z00003", table["distance"] / 2))
    sites = table[table["destination"] < "Z00020"].assign(destination=lambda t: "new " + t["destination"])
    X, y = waves(rows, 3, 0.05)
    files = {
        "flows": table,
        "changed": changed,
        "sites": sites,
        "stream": pd.DataFrame(X).add_prefix("x").assign(y=y),
    }
    for name, frame in files.items():
        frame.to_csv(f"{name}.csv", index=False)

    def model():
        return nsim.load("m.nsim")

    paper = {"method": "hybrid", "hidden": 4, "replicates": 4}
    found = {
        "fit flows.csv --model gravity": lambda: nsim.fit(table, model="gravity").summary(),
        "fit flows.csv": lambda: nsim.fit(table).summary(),
        "fit flows.csv --replicates 20 --save m.nsim": lambda: nsim.fit(table, replicates=20).summary(),
        "predict m.nsim changed.csv --out out.csv": lambda: model().predict(changed),
        "scenario m.nsim flows.csv changed.csv --out out.csv": lambda: model().scenario(table, changed),
        "scenario m.nsim flows.csv sites.csv --sites --out out.csv": lambda: model().sites(table, sites),
        "compare flows.csv --replicates 3": lambda: nsim.compare(table, replicates=3),
        "ice learn stream.csv --target y --out out.csv": lambda: ICERegressor().learn_many(X, y),
    }
    if zones < 100:
        found |= {
            "fit flows.csv --model gravity --report r.html": lambda: nsim.fit(table, model="gravity", report="r.html"),
            "reproduce --data flows.csv --method hybrid --hidden 4 --replicates 4": lambda: nsim.reproduce(
                table, **paper
            ),
            "ice table": None,
            "--help": None,
        }
    return found


def main():
    for size, (zones, stream_rows) in SIZES.items():
        rows = []
        with tempfile.TemporaryDirectory() as name, chdir(name):
            folder = Path(os.getcwd())
            for line, call in jobs(zones, stream_rows).items():
                times = [nsim_command(line, folder)[0] for _ in range(2)]
                cells = [f"{t:.3g}" for t in (*times, *(first_and_warm(call, 0.3) if call else ()))] + [""] * 2
                rows.append(
                    dict(
                        zip(
                            ("Command", "First", "Again", "Python, first", "Python, again"),
                            [f"`nsim {line}`", *cells],
                            strict=False,
                        )
                    )
                )
            peer = partial(process, ["-c", PYFIXEST_SCRIPT], folder)
            rows.insert(
                1,
                dict(
                    zip(
                        rows[0],
                        ["the same in a pyfixest script", f"{peer()[0]:.3g}", f"{peer()[0]:.3g}", "", ""],
                        strict=True,
                    )
                ),
            )
        print(f"Seconds on the {size} inputs: {zones * (zones - 1):,} pairs, {stream_rows:,} rows of a stream.\n")
        print_table(rows)


if __name__ == "__main__":
    main()
