"""Run the benchmarks, each in a process of its own: python -m experiments.benchmarks [NAME...]"""

import subprocess
import sys

NAMES = ("searches", "gravity", "interfaces", "scale", "ice")

for name in sys.argv[1:] or NAMES:
    print(f"\n## {name}\n", flush=True)
    subprocess.run([sys.executable, "-m", f"experiments.benchmarks.{name}"], check=True)
