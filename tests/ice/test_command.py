import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from matplotlib.figure import Figure

from nsim_jax.cli.main import main
from nsim_jax.ice import Prediction
from nsim_jax.report.ice_plots import plot_error, plot_growth


@pytest.fixture
def table(stream, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("nsim_jax.cli.ice.start_jax", lambda: None)
    table = pd.DataFrame(np.column_stack(stream)[:400], columns=["a", "b", "y"])
    table.to_csv("all.csv", index=False)
    return table


def nsim(line, code=0):
    result = CliRunner().invoke(main, ["ice", *line.split()], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def predicted(path):
    return pd.read_csv(path)["predicted"].to_numpy()


def test_learn_writes_the_predictions_and_a_plot(table, one_pass, tmp_path):
    summary = json.loads(nsim("learn all.csv --target Y --out p.csv --plot p.svg --std --json").stdout)
    np.testing.assert_allclose(predicted("p.csv"), one_pass[:400], atol=1e-6)
    assert list(pd.read_csv("p.csv")) == ["predicted", "std"]
    assert summary["rmse_second_half"] == pytest.approx(np.sqrt(np.mean((one_pass[:400] - table.y)[200:] ** 2)))
    assert "<svg" in (tmp_path / "p.svg").read_text()


def test_resuming_matches_one_pass_whatever_the_columns_order_and_case(table):
    table[:150].to_csv("first.csv", index=False)
    table[150:].assign(extra=1)[["y", "extra", "b", "a"]].rename(columns=str.upper).to_csv("second.csv")
    nsim("learn all.csv --target y --out all-p.csv")
    nsim("learn first.csv --target y --out 1.csv --save s.nsim")
    nsim("learn second.csv --target y --out 2.csv --resume s.nsim --save s.nsim")
    np.testing.assert_array_equal(np.append(predicted("1.csv"), predicted("2.csv")), predicted("all-p.csv"))
    assert "predict y, not a" in nsim("learn all.csv --target a --out 3.csv --resume s.nsim", 2).stderr
    line = "learn all.csv --target y --out 3.csv --resume s.nsim --degree quadratic"
    assert "begun with --degree linear" in nsim(line, 2).stderr


def test_gaps_are_skipped_and_labels_are_no_inputs(table):
    table.drop(index=[10, 20]).to_csv("clean.csv", index=False)
    table.loc[10, "a"] = table.loc[20, "y"] = np.nan
    table.assign(day=pd.date_range("2020-01-01", periods=400), remark="").to_csv("gaps.csv", sep=";", decimal=",")
    nsim("learn clean.csv --target y --out clean-p.csv")
    notes = nsim("learn gaps.csv --target y --out p.csv").stderr
    assert "Skipped 2 of 400 rows, missing a value: row 12, 22." in notes
    assert "day, remark" in notes
    assert np.flatnonzero(np.isnan(predicted("p.csv"))).tolist() == [10]
    np.testing.assert_allclose(np.delete(predicted("p.csv"), [10, 20]), predicted("clean-p.csv"), atol=1e-6)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("all.csv --target z --out p.csv", "no column 'z'"),
        ("all.csv --target y --input y --out p.csv", "cannot be an input"),
        ("all.csv --target y --out all.csv", "would overwrite an input"),
        ("all.csv --target y --out p.csv --save p.csv", "would overwrite another output"),
        ("all.csv --target y --out p.csv --plot p.doc", "end the name with"),
        ("all.csv --target y --out p.csv --resume all.csv", "not a saved ICE learner"),
        ("typo.csv --target y --out p.csv", "row 3, column a: '1.o' is not a number"),
        ("holes.csv --target y --out p.csv", "Every row"),
    ],
)
def test_bad_input_is_refused_and_writes_nothing(table, tmp_path, line, message):
    (tmp_path / "typo.csv").write_text("a,b,y\n1,2,3\n1.o,2,3\n2,2,3\n")
    (tmp_path / "holes.csv").write_text("a,b,y\n1,,3\n,2,3\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert message in nsim(f"learn {line}", 2).stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_table():
    printed = json.loads(nsim("table --json --samples 100000").stdout)
    assert printed["linear"] == pytest.approx([0.2222, 0.1667, 0.1333], abs=5e-5)
    assert printed["quadratic"] == pytest.approx([0.2450, 0.1858, 0.1486], abs=5e-5)
    assert "9.6000" in nsim("table --samples 100000").stdout


def test_the_plots_draw_the_trace():
    rows = np.arange(30)
    trace = Prediction(np.where(rows == 4, np.nan, rows // 10 + 1.0), np.full(30, 2.0), 2 * rows, rows)
    above, below = Figure().subplots(2)
    lines = plot_error(above, trace, np.zeros(30)).lines
    assert [line.get_ydata().tolist() for line in lines] == [[1, 2, 3], [2, 2, 2]]
    assert [line.get_ydata()[-1] for line in plot_growth(below, trace).lines] == [29, 58]
