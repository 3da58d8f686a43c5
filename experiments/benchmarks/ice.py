"""ICE against river's adaptive forest and tree, predicting each row and then learning it.

python -m experiments.benchmarks.ice
"""

from functools import partial

from experiments import ice_streams as streams
from experiments.benchmarks.timing import seconds
from experiments.tables import print_table
from nsim_jax.ice import ICERegressor, Settings

ROWS = 5_000
SINGLE_ROWS = 500


def cold_and_warm(X, y, **params):
    first, *later = (seconds(partial(ICERegressor(**params).learn_many, X, y)) for _ in range(8))
    return first, sorted(later)[len(later) // 2]


def latency(dicts, y):
    """Median microseconds of a call."""
    model, times = ICERegressor(), {"learn_one": [], "predict_one": []}
    for x, target in zip(dicts[:SINGLE_ROWS], y, strict=False):
        times["learn_one"].append(seconds(partial(model.learn_one, x, target)))
        times["predict_one"].append(seconds(partial(model.predict_one, x)))
    return {f"{call}, µs": round(1e6 * sorted(each)[len(each) // 2]) for call, each in times.items()}


def main():
    throughput, calls = [], []
    for X, y in (streams.waves(ROWS, 2, 0.05), streams.waves(ROWS, 4, 0.05), streams.friedman(ROWS)):
        dicts, peers = streams.as_dicts(X), streams.river_models()
        forest, tree = (
            seconds(partial(streams.one_by_one, peers[name], dicts, y)) for name in ("adaptive forest", "adaptive tree")
        )
        cold, default = cold_and_warm(X, y)
        _, single = cold_and_warm(X, y, settings=Settings())
        throughput.append(
            {
                "inputs": X.shape[1],
                "ICE, rows/s": f"{ROWS / default:,.0f}",
                "adaptive forest": f"{ROWS / forest:,.0f}",
                "ratio": f"{forest / default:.0f}",
                "one network": f"{ROWS / single:,.0f}",
                "adaptive tree": f"{ROWS / tree:,.0f}",
                "ratio ": f"{tree / single:.1f}",
                "ICE's first call, s": f"{cold:.1f}",
            }
        )
        both = {"forest, both, µs": round(1e6 * forest / ROWS), "tree, both, µs": round(1e6 * tree / ROWS)}
        calls.append({"inputs": X.shape[1]} | latency(dicts, y) | both)
    print(f"`learn_many` on {ROWS:,} rows, from an empty learner, once compiled:\n")
    print_table(throughput)
    print("One row a call:\n")
    print_table(calls)


if __name__ == "__main__":
    main()
