"""Whole runs in other processes: several devices, several processes over loopback, and a kill."""

import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack

import pandas as pd
import pytest
from paper.reference import small_table

from nsim_jax import NsimError
from nsim_jax.cli import startup

SETTINGS = {"method": "alopex", "hidden": 2, "replicates": 5, "patience": 60_000, "max_steps": 60_000}
COMMAND = ["-m", "nsim_jax", "reproduce", "--data=flows.csv"]
COMMAND += [f"--{name.replace('_', '-')}={value}" for name, value in SETTINGS.items()]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("launches")
    small_table().to_csv(folder / "flows.csv", index=False)
    return folder


@pytest.fixture
def start(folder):
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.lower().endswith("_proxy") and not name.startswith(("NSIM_", "SLURM_", "JAX_"))
    }
    inherited |= {"XDG_CACHE_HOME": str(folder / "cache"), "JAX_PLATFORMS": "cpu"}
    with ExitStack() as stack:

        def start(*arguments, **variables):
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
            process = subprocess.Popen([sys.executable, *arguments], cwd=folder, env=inherited | variables, **pipes)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield start


def finish(process):
    out, err = process.communicate(timeout=600)
    assert process.returncode == 0, err
    return out


@pytest.fixture(scope="module")
def expected(folder):
    import jax

    import nsim_jax as nsim

    with jax.default_device(jax.devices("cpu")[0]):
        return nsim.reproduce(folder / "flows.csv", **SETTINGS).replicates


def assert_same(path, expected):
    found = pd.read_csv(path)
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, rtol=1e-10)


FOUR_DEVICES = f"""
import pkgutil, importlib, jax
before = dict(jax.config.values)
import nsim_jax as nsim
for module in pkgutil.walk_packages(nsim.__path__, "nsim_jax."):
    if module.name.split(".")[1] in ("core", "search", "run", "models", "api", "cli"):
        importlib.import_module(module.name)
assert {{name: jax.config.values[name] for name in before}} == before
jax.config.update("jax_num_cpu_devices", 4)  # This fails if an import has computed anything.

from nsim_jax.run import batches
apply, used = batches._apply, set()
def recording(*arguments):
    output = apply(*arguments)
    used.update(jax.tree.leaves(output)[0].devices())
    return output
batches._apply = recording
nsim.reproduce("flows.csv", **{SETTINGS!r}).replicates.to_csv("four.csv", index=False)
print(len(used))
"""


def test_importing_changes_no_jax_setting_and_four_devices_give_the_same_result(start, folder, expected):
    assert finish(start("-c", FOUR_DEVICES)) == "4\n"
    assert_same(folder / "four.csv", expected)


def test_two_processes_share_the_replicates_and_give_the_same_result(start, folder, expected):
    from nsim_jax import archive

    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    command = [*COMMAND, "--out=two", "--checkpoint=shared"]
    first = start(*command, NSIM_COORDINATOR=address, NSIM_PROCESSES="2", NSIM_PROCESS="0")
    second = start(*command, NSIM_COORDINATOR=address, SLURM_NTASKS="2", SLURM_PROCID="1")
    assert finish(second) == "" and "5 replicates" in finish(first)
    assert_same(folder / "two" / "replicates.csv", expected)
    with archive.reading(max(folder.glob("shared/*-process-1.checkpoint")), "checkpoint", 1) as (_, saved):
        assert saved["members"].tolist() == [1, 3]


def test_a_killed_run_resumes_to_the_same_result(start, folder, expected):
    import nsim_jax as nsim

    process = start(*COMMAND, "--checkpoint=killed", "--out=never")
    searching = folder / "killed" / "job-0003-process-0.checkpoint"
    while not searching.exists():
        assert process.poll() is None, process.communicate()
        time.sleep(0.005)
    process.kill()
    assert process.wait() != 0 and not (folder / "never").exists()

    with pytest.raises(NsimError, match="other data, settings"):
        nsim.reproduce(folder / "flows.csv", checkpoint=folder / "killed", **SETTINGS | {"patience": 10})
    resumed = nsim.reproduce(folder / "flows.csv", checkpoint=folder / "killed", **SETTINGS)
    pd.testing.assert_frame_equal(resumed.replicates, expected, check_exact=True)


@pytest.mark.parametrize(
    ("address", "count", "number", "message"),
    [
        ("127.0.0.1", "2", "0", "HOST:PORT"),
        ("127.0.0.1:1", "two", "0", "set NSIM_PROCESSES"),
        ("127.0.0.1:1", "2", "2", "from 0 to 1"),
    ],
)
def test_a_wrong_launch_is_refused_before_any_connection(monkeypatch, address, count, number, message):
    monkeypatch.setattr("jax.distributed.initialize", lambda *_, **__: pytest.fail("It connected."))
    monkeypatch.setenv("NSIM_PROCESSES", count)
    monkeypatch.setenv("NSIM_PROCESS", number)
    with pytest.raises(NsimError, match=message):
        startup._join(address)
