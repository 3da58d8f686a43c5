"""No output takes the place of an input or of another output, and bad ones are refused before the work."""

from pathlib import Path

import pytest
import toy

import nsim_jax as nsim
from nsim_jax.api import comparison, fitting

GRAVITY = {"model": "gravity", "jit": False}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    table = toy.table()
    table.to_csv("flows.csv", index=False)
    table.to_csv("replicates.csv", index=False)
    table.to_excel("book.xlsx", sheet_name="trips", index=False)
    nsim.fit(table, save="model.csv", **GRAVITY)


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "call",
    [
        lambda: nsim.fit("book.xlsx#trips", save="book.xlsx", **GRAVITY),
        lambda: nsim.fit("~/flows.csv", save="flows.csv", **GRAVITY),
        lambda: nsim.fit("flows.csv", save="~/flows.csv", **GRAVITY),
        lambda: nsim.fit(nsim.read_flows("flows.csv"), save="flows.csv", **GRAVITY),
        lambda: nsim.fit("flows.csv", save="both.html", report="both.html", **GRAVITY),
        lambda: nsim.fit("flows.csv", **GRAVITY).save("flows.csv"),
        lambda: nsim.fit("flows.csv", **GRAVITY).predict(out="flows.csv"),
        lambda: nsim.fit("flows.csv", **GRAVITY).predict(toy.table(), out="flows.csv"),
        lambda: nsim.load("model.csv").predict("flows.csv", out="model.csv"),
        lambda: nsim.load("model.csv").scenario(toy.table(), changed_costs="flows.csv", out="flows.csv"),
        lambda: nsim.load("model.csv").scenarios(toy.table(), {"a": "flows.csv"}, out="flows.csv"),
        lambda: nsim.compare("replicates.csv", out="."),
        lambda: nsim.reproduce("replicates.csv", out="."),
    ],
)
def test_nothing_is_overwritten(call):
    before = contents()
    with pytest.raises(nsim.NsimError, match="would overwrite"):
        call()
    assert contents() == before


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: nsim.fit("flows.csv", report="fit.pdf"), "a web page"),
        (lambda: nsim.fit("flows.csv", save="flows.csv/model.nsim"), "is a file or is read-only"),
        (lambda: nsim.fit("flows.csv", save=True), "a file's name"),
        (lambda: nsim.compare("flows.csv", out="scores.csv"), "names a folder"),
        (lambda: nsim.load("model.csv").sites("missing.csv", "missing.csv", out="ranked.omx"), "OMX holds"),
    ],
)
def test_bad_outputs_are_refused_before_the_work(call, cause, monkeypatch):
    for module in (fitting, comparison):
        monkeypatch.delattr(module, "estimate")
    with pytest.raises(nsim.NsimError, match=cause):
        call()


def test_a_tilde_is_the_home_folder():
    nsim.load("~/model.csv").save("~/saved/again.nsim")
    assert nsim.load("saved/again.nsim").coef.equals(nsim.load("model.csv").coef)
