"""Time and memory of whole commands, from a list of the flows above zero and a zone table, nothing compiled yet.

python -m experiments.benchmarks.scale                               simulated, 100 to 10,000 zones
python -m experiments.benchmarks.scale FLOWS ZONES SIZE_COLUMN       your files, beside pyfixest
"""

import sys
import tempfile
from pathlib import Path

from experiments.benchmarks.timing import nsim_command, process
from experiments.simulate import sparse_tables
from experiments.tables import print_table

JOBS = {"Gravity": "--model gravity", "Neural": ""}
REPLICATES = {"Gravity, 60 replicates": "--model gravity --replicates 60"}
PYFIXEST = """
import sys, time, numpy as np, pandas as pd, pyfixest, nsim_jax
flows = nsim_jax.read_flows(sys.argv[1], zones=sys.argv[2], size=sys.argv[3])
cells = {"flow": flows.observed(), "origin": flows.origin}
cells |= {"size": flows.columns[flows.destination_size_name], "cost": flows.columns[flows.cost_name]}
table = pd.DataFrame({name: np.broadcast_to(x, flows.shape)[flows.possible] for name, x in cells.items()})
table[["size", "cost"]] = np.log(table[["size", "cost"]])
del flows, cells
start = time.perf_counter()
pyfixest.fepois("flow ~ size + cost | origin", table, vcov="hetero")
open("seconds", "w").write(str(time.perf_counter() - start))
"""


def timed_jobs(flows, zones, size, jobs=JOBS):
    cells = {}
    for name, options in jobs.items():
        with tempfile.TemporaryDirectory() as folder:
            seconds, memory = nsim_command(f"fit {flows} --zones {zones} --size {size} {options}", Path(folder))
        cells[name] = f"{seconds:.1f} s, {memory:.1f} GiB"
    return cells


def simulated_rows(folder):
    files = [folder / "flows.csv", folder / "zones.csv"]
    for count in (100, 300, 1000, 3000, 10_000):
        for table, file in zip(sparse_tables(count, seed=11), files, strict=True):
            table.to_csv(file, index=False)
        yield {"Zones": f"{count:,}", "Pairs": f"{count * (count - 1):,}"} | timed_jobs(*files, "population")


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if sys.argv[1:]:
            given = [*(Path(file).resolve() for file in sys.argv[1:3]), sys.argv[3]]
            memory = process(["-c", PYFIXEST, *given], folder)[1]
            peer = f"{float((folder / 'seconds').read_text()):.1f} s, {memory:.1f} GiB"
            print_table([timed_jobs(*given, JOBS | REPLICATES) | {"pyfixest's fit alone": peer}])
            return
        print_table(simulated_rows(folder))


if __name__ == "__main__":
    main()
