"""Linear against quadratic local models: the paper's measure, then real learning.

python -m experiments.ice_degrees
"""

import time

from experiments import ice_streams as streams
from experiments.tables import print_table
from nsim_jax.ice import ICERegressor, PaperSettings, Settings, msd
from nsim_jax.ice.settings import DEGREES

ROWS = 10_000
LEARNERS = {
    "paper's rule": {"rule": "prototypes", "settings": PaperSettings(alpha=0.1), "capacity": 1024},
    "one network, 16 slots": {"settings": Settings(), "capacity": 16},
    "one network, 256 slots": {"settings": Settings()},
}


def measure(X, y, **params):
    trace = ICERegressor(**params).trace(X, y)
    start = time.process_time()
    ICERegressor(**params).trace(X, y)
    return streams.second_half_rmse(trace.value, y), trace.models[-1], time.process_time() - start


def compare(name, inputs):
    X, y = streams.waves(ROWS, inputs)
    linear, quadratic = (measure(X, y, degree=degree, **LEARNERS[name]) for degree in DEGREES)
    return {
        "learner": name,
        "n": inputs,
        "RMSE, linear": f"{linear[0]:.2g}",
        "quadratic": f"{quadratic[0]:.2g}",
        "models, linear": linear[1],
        "quadratic ": quadratic[1],
        "time, quadratic / linear": f"{quadratic[2] / linear[2]:.1f}",
    }


if __name__ == "__main__":
    print(msd.markdown(msd.table(samples=10_000_000)), end="\n\n")
    print_table([compare(name, inputs) for name in LEARNERS for inputs in (1, 2, 3)])
