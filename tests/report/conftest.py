import numpy as np
import pandas as pd
import pytest
import toy
from matplotlib.figure import Figure

import nsim_jax as nsim

ODD_NAMES = [
    "<script>document.title='ran'</script>",
    "$x$",
    r"$\frac$",
    "_a",
    '"><img src=x onerror=alert(1)>',
    "東京",
    "a\x07b&amp;",
]


@pytest.fixture
def ax():
    return Figure().add_subplot()


@pytest.fixture(scope="session")
def table():
    """Has coordinates, zeros, an unknown flow, and zone names that markup or mathematics would swallow."""
    frame = toy.table(level=20).drop(columns="expected")
    places = pd.DataFrame(np.random.default_rng(1).uniform(0, 100, (toy.ZONES, 2)), frame["origin"].unique())
    largest = frame.groupby("destination")["flow"].sum().nlargest(len(ODD_NAMES)).index
    for end in ("origin", "destination"):
        frame[[f"{end}_x", f"{end}_y"]] = places.loc[frame[end]].to_numpy()
        frame[end] = frame[end].replace(dict(zip(largest, ODD_NAMES, strict=True)))
    frame.loc[3, "flow"] = np.nan
    return frame


@pytest.fixture(scope="session")
def fit(table):
    return nsim.fit(table, model="gravity", replicates=4)


@pytest.fixture(scope="session")
def nearer(table):
    """The busiest destination, whose name is a script, comes nearer to everyone."""
    cut = np.where(table["destination"] == ODD_NAMES[0], 0.6, 1)
    return table.drop(columns="flow").assign(distance=table["distance"] * cut)


@pytest.fixture(scope="session")
def scenario(fit, table, nearer):
    return fit.scenario(table, nearer)


@pytest.fixture(scope="session")
def ranking(fit, table, nearer):
    further = nearer.assign(distance=2 * table["distance"])
    return fit.scenarios(table, {ODD_NAMES[2]: further, ODD_NAMES[0]: nearer}, by="mean_cost")


@pytest.fixture(scope="session")
def sites(fit, table):
    candidates = table[table["destination"].isin(ODD_NAMES[:3])].drop(columns="flow")
    return fit.sites(table, candidates.assign(destination=candidates["destination"] + "2"))


@pytest.fixture(scope="session")
def comparison(table):
    return nsim.compare(table, models="power,exponential", replicates=3)


@pytest.fixture(scope="session")
def reproduction(table):
    return nsim.reproduce(table, method="alopex", hidden=2, replicates=2, patience=20, max_steps=40)
