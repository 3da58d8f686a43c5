"""Batches, threads and checkpoints, within one process."""

import signal
import threading
import time
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from nsim_jax import NsimError
from nsim_jax.run import batches, workers
from nsim_jax.run.batches import advance_members, map_members
from nsim_jax.run.checkpoint import describe
from nsim_jax.run.options import RunOptions

TRACES = []


@dataclass(frozen=True)
class Power:
    exponent: int

    def __call__(self, shared, member):
        TRACES.append(self.exponent)
        return {"value": shared["scale"] * member**self.exponent, "odd": member % 2 == 1}


def count_down(shared, member, state):
    return state[0] - 1, state[1] + member


def at_zero(states):
    return states[0] <= 0


@pytest.fixture(autouse=True)
def three_workers(monkeypatch):
    monkeypatch.setattr(batches, "worker_devices", lambda limit: jax.local_devices()[:1] * (limit or 3))


@pytest.fixture
def calls(monkeypatch):
    """The batches that were run. Set `calls.limit` to interrupt the one after so many."""

    class Calls(list):
        limit = np.inf
        eval_shape = batches._apply.eval_shape

        def __call__(self, function, shared, batch, apply=batches._apply):
            if len(self) >= self.limit:
                raise KeyboardInterrupt
            self.append(batch)
            return apply(function, shared, batch)

    monkeypatch.setattr(batches, "_apply", Calls())
    return batches._apply


def powers(count=7, exponent=2, scale=1.5, **settings):
    return map_members(
        Power(exponent), {"scale": np.array([scale, 1])}, np.arange(count), **{"batch_size": 3} | settings
    )


@pytest.mark.parametrize("count", [0, 1, 7])
@pytest.mark.parametrize("batch_size", [1, 3, 100])
def test_results_are_stacked_in_order_whatever_the_batches(count, batch_size):
    found = powers(count, batch_size=batch_size)
    assert type(found["value"]) is np.ndarray
    np.testing.assert_array_equal(found["value"], np.arange(count)[:, None] ** 2 * [1.5, 1])
    np.testing.assert_array_equal(found["odd"], np.arange(count) % 2 == 1)


def test_a_function_is_traced_once_for_all_batches_and_runs():
    powers(exponent=3, run=RunOptions(threads=1))
    powers(11, exponent=3, scale=2.0)
    assert TRACES.count(3) == 1


def test_workers_take_the_callers_precision():
    with jax.enable_x64(True):
        assert powers()["value"].dtype == np.float64
    assert powers()["value"].dtype == np.float32


def test_a_bar_shows_only_when_labelled_and_asked_for(capsys):
    powers(label="quiet")
    powers(run=RunOptions(progress=True))
    assert capsys.readouterr() == ("", "")
    powers(label="[bold]fits", run=RunOptions(progress=True))
    out, err = capsys.readouterr()
    assert out == "" and "[bold]fits" in err and "7/7" in err


@pytest.mark.parametrize("batch_size", [1, 2])
def test_finished_members_stop_costing_calls(batch_size, calls):
    needed, given = np.array([9, 1, 2, 1, 4]), (np.array([9, 1, 2, 1, 4]), np.zeros(5, int))
    run = RunOptions(threads=1)
    _, total = advance_members(count_down, (), np.arange(5), given, at_zero, batch_size=batch_size, run=run)
    np.testing.assert_array_equal(total, needed * np.arange(5))
    np.testing.assert_array_equal(given[0], needed)
    assert len(calls) == {1: 17, 2: 9}[batch_size]


@pytest.mark.parametrize("stop", [KeyboardInterrupt, ZeroDivisionError])
def test_ctrl_c_or_an_error_stops_every_worker(stop):
    turns = iter(range(10**9))

    def work(device):
        time.sleep(0.001)
        if next(turns) == 100:
            signal.raise_signal(signal.SIGINT) if stop is KeyboardInterrupt else 1 / 0
        return True

    with pytest.raises(stop):
        workers.run_workers(work, [None] * 3)
    for thread in threading.enumerate():
        if thread.name.startswith("nsim"):
            thread.join(60)
            assert not thread.is_alive()


def test_an_interrupted_command_resumes_without_repeating_work(tmp_path, calls):
    def command():
        run, states = RunOptions(checkpoint=tmp_path / "new", threads=1), (np.array([5, 6]), np.zeros(2, int))
        return powers(run=run), advance_members(
            count_down, (), np.array([2, 3]), states, at_zero, batch_size=1, run=run
        )

    for calls.limit in (2, 10):
        with pytest.raises(KeyboardInterrupt):
            command()
    calls.limit = 3 + 11
    for first, second in (command(), command()):
        np.testing.assert_array_equal(first["value"][:, 1], np.arange(7) ** 2)
        assert second[1].tolist() == [10, 18]


@pytest.mark.parametrize("change", [{"count": 8}, {"exponent": 4}, {"scale": 1.25}])
def test_a_checkpoint_of_other_work_is_refused_and_kept(tmp_path, change):
    powers(run=RunOptions(checkpoint=tmp_path))
    saved = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(NsimError, match="other data, settings"):
        powers(run=RunOptions(checkpoint=tmp_path), **change)
    assert saved == {path: path.read_bytes() for path in tmp_path.iterdir()}


def test_a_damaged_checkpoint_or_a_file_for_a_folder_is_named(tmp_path):
    powers(run=RunOptions(checkpoint=tmp_path))
    (path,) = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(NsimError, match="damaged"):
        powers(run=RunOptions(checkpoint=tmp_path))
    with pytest.raises(NsimError, match="Cannot write"):
        powers(run=RunOptions(checkpoint=path))


def test_a_functions_description_holds_its_settings_and_no_address():
    described = describe(Power((count_down, jnp.exp, Power(2))))
    assert "count_down" in described and "exp" in described and "Power(2)" in described and "0x" not in described


def test_an_accelerator_takes_its_share_at_once_as_far_as_memory_allows(monkeypatch):
    class Card:
        platform = "gpu"

        def memory_stats(self):
            return {"bytes_limit": 4000}

    assert workers.batch_size_for(60, member_bytes=10, cache_bytes=35) == 3 or jax.default_backend() != "cpu"
    monkeypatch.setattr(workers, "local_devices", lambda: [Card(), Card()])
    assert [workers.batch_size_for(61, member_bytes=size) for size in (10, 100, 10**6)] == [31, 10, 1]
    assert len(workers.worker_devices()) == 2
