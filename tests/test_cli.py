import json
import subprocess
import sys

import pandas as pd
import pytest
import toy
from click.testing import CliRunner

import nsim_jax as nsim
from nsim_jax.cli.main import COMMANDS, main


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = toy.table()
    frame.to_csv("base.csv", index=False)
    frame.assign(distance=frame["distance"] + 5).to_csv("dearer.csv", index=False)
    frame.query("destination == 'Z001'").assign(destination="new").to_csv("sites.csv", index=False)
    return lambda line: CliRunner().invoke(main, line.split(), catch_exceptions=False)


def test_help_imports_neither_jax_nor_pandas():
    script = (
        "import sys; from nsim_jax.cli.main import main\n"
        f"for words in [[], *([name] for name in {COMMANDS})]: main([*words, '--help'], standalone_mode=False)\n"
        "assert not {'jax', 'pandas'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


def test_fit_prints_one_json_object(run):
    result = run("fit base.csv --model gravity --decay tanner --fix distance=0 --json")
    printed, fit = json.loads(result.stdout), nsim.fit(toy.table(), model="gravity")
    assert printed["coef"] == pytest.approx(fit.coef.to_dict() | {"distance": 0})
    assert printed["se"]["distance"] is None
    assert printed["metrics"] == pytest.approx(fit.metrics)
    assert printed["pairs"] == 182


def test_fit_predict_and_scenarios(run):
    assert "log(distance)" in run("fit base.csv --model gravity --replicates 10 --save m.nsim").stdout
    run("predict m.nsim dearer.csv --out p.csv")
    run("scenario m.nsim base.csv dearer.csv --out s.csv")
    predicted, scenario = pd.read_csv("p.csv"), pd.read_csv("s.csv")
    assert list(predicted) == ["origin", "destination", "predicted"]
    assert list(scenario) == [
        "origin",
        "destination",
        "base",
        "changed",
        "change",
        "change_low",
        "change_high",
    ]
    assert scenario["changed"].to_list() == pytest.approx(predicted["predicted"].to_list())
    run("scenario m.nsim base.csv --changed-costs dearer.csv --out costs.csv")
    pd.testing.assert_frame_equal(pd.read_csv("costs.csv"), scenario)
    assert "base.csv ranks first" in run("scenario m.nsim base.csv dearer.csv base.csv --out r.csv").stdout
    assert "Site new draws most" in run("scenario m.nsim base.csv sites.csv --sites --out r.csv").stdout
    assert pd.read_csv("r.csv").filter(like="from ").sum().sum() == pytest.approx(pd.read_csv("r.csv")["inflow"][0])


def test_compare_prints_json(run):
    printed = json.loads(run("compare base.csv --models power,exponential --replicates 5 --json").stdout)
    assert [row["model"] for row in printed["models"]] == ["power", "exponential"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("fit missing.csv", "missing.csv"),
        ("fit base.csv --model gravity --fix distance", "NAME=VALUE"),
        ("fit base.csv --replicates -1", "replicates"),
        ("fit base.csv --model gravity --save base.csv", "would overwrite"),
        ("predict base.csv base.csv --out p.csv", "not a saved flow model"),
        ("compare base.csv --models nueral", "nueral"),
        ("compare base.csv --models power --models tanner", "with commas"),
        ("fit base.csv --size origin_size --size destination_size", "given 2 times"),
        ("fit base.csv --model gravity --fix distance=0 --fix distance=1", "fixed twice"),
        ("scenario m.nsim base.csv dearer.csv --by flow --out s.csv", "several"),
        ("fit base.csv --same-zones --separate-zones", "given 2 times"),
        ("reproduce missing.csv", "missing.csv"),
        ("reproduce base.csv --data base.csv", "once"),
    ],
)
def test_bad_input_exits_2_with_the_cause(run, line, cause):
    result = run(line)
    assert result.exit_code == 2
    assert cause in result.stderr
    assert not result.stdout
    assert len(pd.read_csv("base.csv")) == 182
