"""`nsim.reproduce` and `nsim reproduce`."""

import json
import logging

import jax
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from matplotlib.figure import Figure
from paper import reference
from paper.reference import QUICK

import nsim_jax as nsim
from nsim_jax.cli.main import main
from nsim_jax.core.resampling import bootstrap
from nsim_jax.models.paper.settings import STEP_GRIDS
from nsim_jax.report import paper_plots

FRAME = reference.small_table()
ALL = "gradient,alopex,hybrid"


@pytest.fixture(scope="module")
def result():
    return nsim.reproduce(FRAME, method=ALL, **QUICK)


def test_reported_scores_are_those_of_the_exact_model_with_positive_flows(result):
    assert len(result.searches) == 12
    for row in result.searches.itertuples():
        mu = reference.predicted(result.weights[row.method, row.hidden, row.step][row.replicate], FRAME)
        expected = [reference.klic(FRAME["flow"], mu, counts) for counts in bootstrap(len(FRAME), 0, row.replicate)]
        np.testing.assert_allclose([row.klic_train, row.klic_validation, row.klic_test], expected, rtol=1e-8)
        assert row.least_flow == pytest.approx(mu.min()) and mu.min() > 0
        assert row.best_step <= row.steps <= QUICK["max_steps"]


def test_every_search_learns_and_its_curve_ends_at_its_result(result):
    for row in result.table.itertuples():
        curve = result.curves[result.curves["method"] == row.method]
        assert curve["klic_train"].iloc[-1] == pytest.approx(row.klic_train)
        assert row.klic_train < curve["klic_train"].iloc[0] / 2


def test_a_seed_repeats_its_result_without_compiling_again(result, caplog):
    with jax.log_compiles(), caplog.at_level(logging.WARNING):
        again = nsim.reproduce(FRAME, method=ALL, **QUICK)
        other = nsim.reproduce(FRAME, method=ALL, **QUICK | {"seed": 1, "patience": 200, "max_steps": 900})
    assert not caplog.records
    pd.testing.assert_frame_equal(again.replicates, result.replicates, check_exact=True)
    assert (other.replicates["klic_test"] != result.replicates["klic_test"]).all()


def test_results_depend_on_neither_row_order_nor_the_unit_of_flow_nor_other_replicates(result):
    changed = FRAME.assign(flow=FRAME["flow"] * 2**30).sample(frac=1, random_state=0)
    found = nsim.reproduce(changed, method=ALL, **QUICK | {"replicates": 2}).replicates
    pd.testing.assert_frame_equal(found, result.replicates.query("replicate < 2").reset_index(drop=True))


def test_test_flows_reach_a_search_only_through_origin_totals():
    test = bootstrap(len(FRAME), 0, 0).test > 0
    pair = next(rows.index[:2] for _, rows in FRAME[test].groupby("origin") if len(rows) > 1)
    swapped = FRAME.copy()
    swapped.loc[pair, "flow"] = FRAME["flow"][pair].to_numpy()[::-1]
    before, after = (nsim.reproduce(table, method="hybrid", **QUICK).replicates.iloc[0] for table in (FRAME, swapped))
    assert before.klic_train == pytest.approx(after.klic_train, rel=1e-4)
    assert before.klic_test != pytest.approx(after.klic_test, rel=1e-2)


def test_the_grid_chooses_by_validation_and_repeats_single_runs(result):
    grid = nsim.reproduce(FRAME, method="alopex", grid=True, **QUICK)
    means = grid.replicates.groupby("step")["klic_validation"].mean()
    assert tuple(means.index) == STEP_GRIDS["alopex"] and grid.table["step"].item() == means.idxmin()
    single = result.replicates.query("method == 'alopex'")
    np.testing.assert_array_equal(grid.replicates.query("step == 0.01")["klic_test"], single["klic_test"])


def test_differences_are_paired_by_replicate(result):
    row = result.differences.query("first == 'alopex' and second == 'tanner'").iloc[0]
    ours = result.replicates.query("method == 'alopex'")["klic_test"].to_numpy()
    gaps = ours - result.gravity.query("model == 'tanner'")["klic_test"].to_numpy()
    assert row.difference == pytest.approx(gaps.mean())
    assert row.high - row.difference == pytest.approx(3.1824 * gaps.std(ddof=1) * np.sqrt(1 / 4 + 1 / 2), rel=1e-4)
    assert "published" not in repr(result) and f"Alopex's mean test KLIC is {abs(gaps.mean()):.4f}" in result.verdict


@pytest.mark.parametrize(
    ("settings", "status", "note"),
    [({"max_steps": 3}, "step_limit", "Raise --max-steps"), ({"step": 1e3}, "diverged", "--redraw")],
)
def test_searches_that_do_not_stop_by_themselves_say_so(settings, status, note):
    found = nsim.reproduce(FRAME, method="gradient", **QUICK | settings)
    assert set(found.replicates["status"]) == {status} and note in found.notes[-1]
    assert (found.searches["least_flow"] > 0).all() and np.isfinite(found.replicates["klic_test"]).all()


def test_zero_flows_idle_origins_and_a_zero_size_are_handled():
    idle = (FRAME["origin"] == "z01") | (FRAME.index % 5 == 0)
    sizes = FRAME["destination_size"].mask(FRAME["destination"] == "z02", 0)
    found = nsim.reproduce(FRAME.assign(flow=FRAME["flow"].mask(idle, 0), destination_size=sizes), method=ALL, **QUICK)
    assert np.isfinite(found.table["klic_test"]).all() and "diverged" not in set(found.replicates["status"])
    assert found.gravity.empty and "Gravity is left out" in repr(found)


@pytest.mark.parametrize(
    ("table", "settings", "message"),
    [
        (FRAME, {"method": "newton"}, "choose one of gradient, alopex, hybrid"),
        (FRAME, {"method": ""}, "method is empty"),
        (FRAME, {"hidden": "2,x"}, "hidden is 'x'"),
        (FRAME, {"hidden": 0}, "hidden is 0"),
        (FRAME, {"hidden": 2.5}, "hidden is 2.5"),
        (FRAME, {"step": 0.01}, "name one method"),
        (FRAME, {"step": float("nan"), "method": "alopex"}, "step is nan"),
        (FRAME, {"step": 0.01, "grid": True}, "not both"),
        (FRAME, {"replicates": 0}, "replicates is 0"),
        (FRAME, {"seed": -1}, "seed is -1"),
        (FRAME, {"patience": 0}, "patience is 0"),
        (FRAME, {"out": __file__}, "is a file"),
        (FRAME, {"covariates": ["log(distance)"]}, "distance"),
        (FRAME.drop(columns="destination_size"), {}, "--size"),
        (FRAME.drop(columns="flow"), {}, "--flow"),
        (FRAME.assign(flow=0), {}, "zero"),
        (FRAME.head(3), {}, "at least 4"),
    ],
)
def test_bad_input_is_refused_with_its_cause(table, settings, message):
    with pytest.raises(nsim.NsimError, match=message):
        nsim.reproduce(table, **settings)


def test_a_table_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr("nsim_jax.models.paper.table.MOST_CELLS", len(FRAME) - 1)
    with pytest.raises(nsim.NsimError, match=r"too large.*nsim fit"):
        nsim.reproduce(FRAME)


def test_plots_show_the_table(result):
    ax = Figure().subplots()
    assert paper_plots.klic_by_hidden(result, ax) is ax
    drawn = {line.get_label(): line.get_ydata()[0] for line in ax.lines}
    assert drawn["alopex"] == result.table.set_index("method")["klic_test"]["alopex"] and "tanner gravity" in drawn
    assert len(paper_plots.learning_curves(result, Figure().subplots()).lines) == 9


def test_the_command_writes_what_the_function_returns(result, tmp_path, monkeypatch):
    monkeypatch.setattr("nsim_jax.cli.reproduce.start_jax", lambda: None)
    FRAME.to_csv(tmp_path / "flows.csv", index=False)
    quick = [f"--{name.replace('_', '-')}={value}" for name, value in QUICK.items()]
    command = ["reproduce", "--data", str(tmp_path / "flows.csv"), *quick]
    ran = CliRunner().invoke(main, [*command, "--out", str(tmp_path / "out"), "--json"])
    assert ran.exit_code == 0, ran.output
    written = pd.read_csv(tmp_path / "out" / "replicates.csv")
    assert " ".join(written) == "method hidden step replicate steps status klic_train klic_validation klic_test"
    pd.testing.assert_frame_equal(written, result.replicates.head(8), check_dtype=False)
    assert json.loads(ran.stdout)["table"][1]["klic_test"] == pytest.approx(result.table["klic_test"][1])
    assert (tmp_path / "out" / "klic.png").read_bytes().startswith(b"\x89PNG")
    ran = CliRunner().invoke(main, [*command, "--report", str(tmp_path / "page.html")])
    assert "Gravity on the same replicates" in (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "Gravity on the same replicates" in ran.stdout and "alopex, H = 2" in ran.stderr


def test_on_the_papers_data_the_hybrid_reaches_the_published_level(data_folder):
    found = nsim.reproduce(data_folder / "austria_telecom_1991" / "flows.csv", method="hybrid", hidden=4)
    assert found.on_papers_data and set(found.replicates["status"]) == {"early_stop"}
    assert found.table["klic_test"].item() == pytest.approx(0.2035, abs=0.03)
    assert found.gravity_table.set_index("model")["klic_test"]["tanner"] == pytest.approx(0.197, abs=0.02)
