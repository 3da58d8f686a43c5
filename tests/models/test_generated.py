"""Odd tables through every model and constraint: finite flows that meet their totals, or our own error."""

import numpy as np
import pandas as pd
import pytest
import toy

import nsim_jax as nsim
from nsim_jax.models.cells import CONSTRAINED
from nsim_jax.run import programs

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def odd_table(shape, seed):
    rng = np.random.default_rng([*shape, seed])
    i, j = (axis.ravel() for axis in np.indices(shape))

    def values(count):
        return 10 ** rng.uniform(-6, 9) * rng.lognormal(0, rng.choice([0, 0.5, 3]), count)

    def sometimes(chance):
        return rng.random(len(i)) < rng.choice([0, 0, chance])

    frame = pd.DataFrame(
        {
            "origin": i,
            "destination": j + rng.choice([0, 100]),
            "flow": values(len(i)),
            "distance": values(len(i)),
        }
    )
    frame = frame.assign(origin_size=values(shape[0])[i], destination_size=values(shape[1])[j])
    frame.loc[sometimes(0.85) | sometimes(0.3) | ((i == 1) & (rng.random() < 0.3)), "flow"] = 0
    frame.loc[sometimes(0.2), "flow"] = np.nan
    frame.loc[sometimes(0.3), ["flow", "distance"]] = 0, np.inf
    return frame


def check(frame, model, constraint, jit=False):
    try:
        fit = nsim.fit(frame, model=model, constraint=constraint, decay="tanner", jit=jit)
        predicted = fit.predict()["predicted"]
        repr(fit.summary())
    except nsim.NsimError:
        return False
    assert np.isfinite(predicted).all() and (predicted >= 0).all()
    assert np.isfinite(fit.coef).all()
    for end in CONSTRAINED[constraint]:
        met = toy.sums(frame, end, predicted.where(frame["flow"].notna(), 0))
        np.testing.assert_allclose(met, toy.sums(frame, end, frame["flow"]), rtol=1e-6)
    return True


@pytest.mark.parametrize("constraint", CONSTRAINED)
@pytest.mark.parametrize("model", ["gravity", "radiation", "neural"])
@pytest.mark.parametrize("shape", [(2, 3), (12, 9)])
def test_odd_tables(shape, model, constraint):
    fitted = [check(odd_table(shape, seed), model, constraint) for seed in range(20)]
    assert sum(fitted) >= 10


@pytest.mark.parametrize("constraint", CONSTRAINED)
@pytest.mark.parametrize("model", ["gravity", "radiation"])
@pytest.mark.parametrize("shape", [(2, 3), (12, 9)])
def test_odd_tables_compiled(shape, model, constraint, monkeypatch):
    monkeypatch.setattr(programs, "MOST_UNCOMPILED", 0)
    assert sum(check(odd_table(shape, seed), model, constraint, jit=True) for seed in range(20)) >= 10


def test_odd_tables_through_the_papers_model():
    assert sum(check(odd_table((12, 9), seed), "paper", "origin") for seed in range(6)) >= 3
