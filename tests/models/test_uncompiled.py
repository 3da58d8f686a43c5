"""Small jobs run in NumPy and large ones compiled. Both must give the same results."""

import pandas as pd
import pytest
import toy

import nsim_jax as nsim
from nsim_jax.run import programs


def results(table, **settings):
    fit = nsim.fit(table, replicates=4, jit=False, **settings)
    changed = table.assign(distance=table["distance"].mask(table["destination"] == "Z004", 9.0))
    scenario = fit.scenario(table, changed)
    found = [fit.tidy(), scenario.pairs, scenario.overall, fit.scenarios(table, {"a": changed}).ranking]
    if fit.settings.constraint == "origin":
        found.append(fit.sites(table, table.query("destination == 'Z001'").assign(destination="new")).table)
    return found


@pytest.mark.parametrize(
    ("table", "settings"),
    [
        (toy.table(), {"model": "gravity", "constraint": "double", "cluster": "both"}),
        (toy.table(40).query("distance < 25"), {"model": "gravity", "decay": "tanner"}),
        (toy.table(), {"model": "neural"}),
    ],
    ids=["grid", "list", "network"],
)
def test_numpy_agrees_with_compiled_programs(table, settings, monkeypatch):
    monkeypatch.setattr(programs, "MOST_UNCOMPILED", 0)
    compiled = results(table, **settings)
    monkeypatch.setattr(programs, "MOST_UNCOMPILED", 10**9)
    monkeypatch.delattr(programs, "_compiled")
    for ours, theirs in zip(results(table, **settings), compiled, strict=True):
        pd.testing.assert_frame_equal(ours, theirs, rtol=1e-5, atol=1e-3 if settings["model"] == "neural" else 1e-6)
