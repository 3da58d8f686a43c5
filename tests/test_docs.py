"""The examples in the README and the docs run, and their links lead somewhere."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import toy
from click.testing import CliRunner

from nsim_jax.cli.main import main
from nsim_jax.data.write import write_table

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), names)


def commands(page):
    lines = [line for block in blocks(page, "sh") for line in block.replace("\\\n", " ").splitlines()]
    return [
        shlex.split(found[1], comments=True) for line in lines if (found := re.search(r"\bnsim ([a-z][^&|>]*)", line))
    ]


def test_the_readme_shows_commands():
    assert commands(ROOT / "README.md")


@pytest.fixture
def stand_ins(tmp_path, monkeypatch):
    """The files that the commands name."""
    monkeypatch.chdir(tmp_path)
    flows = toy.table()
    dearer = flows.assign(distance=flows["distance"] + 5)
    costs = ["origin", "destination", "distance"]
    rng = np.random.default_rng(0)
    zones = pd.DataFrame(rng.uniform(1, 50, (toy.ZONES, 3)), columns=["lon", "lat", "population"])
    stream = pd.DataFrame({"hour": np.arange(100.0) % 24, "demand": rng.random(100)})
    for names, table in {
        "flows.csv base.csv": flows,
        "changed.csv": dearer,
        "flows.csv.gz trips.csv": flows.drop(columns="distance"),
        "today.omx": flows[costs],
        "bridge.omx": dearer[costs],
        "zones.csv": zones.assign(zone=flows["origin"].unique()),
        "january.csv february.csv": stream,
    }.items():
        for name in names.split():
            write_table(table, name)


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_commands_run(page, stand_ins):
    for words in commands(page):
        if words[0] == "reproduce":  # a small budget, offline
            words += [] if "us-flights" in words else ["flows.csv", "--hidden=2"]
            words += ["--replicates=2", "--max-steps=400"]
        elif words[0] == "compare" and page.name != "README.md":
            words += ["--replicates=2"]
        result = CliRunner().invoke(main, words, catch_exceptions=False)
        assert result.exit_code == 0, result.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
