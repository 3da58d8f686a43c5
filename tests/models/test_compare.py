import numpy as np
import pandas as pd
import pytest
import toy
from scipy import stats

import nsim_jax as nsim
from nsim_jax.api import comparison
from nsim_jax.core.resampling import bootstrap


@pytest.mark.parametrize("holdout", ["pairs", "origins"])
def test_a_replicate_matches_brute_force(holdout):
    frame = toy.table()
    items = np.arange(len(frame)) if holdout == "pairs" else pd.factorize(frame["origin"])[0]
    train, validation, test = (counts[items] for counts in bootstrap(items.max() + 1, 3, 1))
    x = np.log(frame[["destination_size", "distance"]].to_numpy())
    weight = np.exp(x @ toy.dummy_poisson(frame, list(x.T), ["origin"], 1.0 * (train + validation) + 1e-12)[0])
    predicted = weight * frame["origin"].map(
        toy.sums(frame, "origin", frame["flow"]) / toy.sums(frame, "origin", weight)
    )
    result = nsim.compare(frame, models="power", holdout=holdout, replicates=2, seed=3)
    assert result.replicates["klic_test"][1] == pytest.approx(
        stats.entropy(test * frame["flow"], test * predicted), rel=1e-6
    )


def test_test_flows_do_not_reach_the_fit(monkeypatch):
    frame, found, estimate = toy.table(), [], comparison.estimate
    monkeypatch.setattr(comparison, "estimate", lambda *given: found.append(estimate(*given)) or found[-1])
    spoiled = frame.assign(flow=np.where(bootstrap(len(frame), 0, 0).test > 0, 1e6, frame["flow"]))
    scores = [nsim.compare(each, models="neural", replicates=1).replicates["klic_test"][0] for each in (frame, spoiled)]
    first, second = (each.model for each in found)
    assert scores[0] != scores[1]
    assert first.terms == second.terms
    for ours, theirs in zip(
        (*first.weights, *first.pair_effects), (*second.weights, *second.pair_effects), strict=True
    ):
        np.testing.assert_array_equal(ours, theirs)


def test_verdict_and_files(tmp_path):
    result = nsim.compare(toy.table(noise=0.1), models=["exponential", "power", "tanner"], replicates=20, out=tmp_path)
    assert "better than exponential" in result.verdict
    assert "cannot tell it from" in result.verdict
    written = pd.read_csv(tmp_path / "replicates.csv")
    assert list(written) == ["model", "replicate", "status", "klic_test", "cpc_test"]
    assert len(written) == 60
    assert (tmp_path / "comparison.png").read_bytes().startswith(b"\x89PNG")


def test_the_papers_model_scores_as_in_reproduce():
    frame = toy.table()
    ours = nsim.compare(frame, models="paper", hidden=2, replicates=2).replicates["klic_test"]
    theirs = nsim.reproduce(frame, method="hybrid", hidden=2, replicates=2).replicates.query("method == 'hybrid'")
    np.testing.assert_allclose(ours, theirs["klic_test"], rtol=1e-5)


def test_a_table_that_no_replicate_can_fit_is_refused():
    frame = toy.table().drop(columns="origin_size")
    with pytest.raises(nsim.NsimError, match=r"radiation.*origin size"):
        nsim.compare(frame, models="radiation", replicates=3)
