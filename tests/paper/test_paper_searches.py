"""The searches against NumPy, and the driver against a plain loop."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from hypothesis import given
from hypothesis import strategies as st
from paper import reference

import nsim_jax as nsim
from nsim_jax.core.resampling import bootstrap
from nsim_jax.models.paper.fitting import fit_paper
from nsim_jax.models.paper.objective import Exact, Sample
from nsim_jax.models.paper.table import lay_out
from nsim_jax.run.driver import Limits, Members, Status, run_search, step_key
from nsim_jax.search import alopex, gradient, scoring

FRAME = reference.small_table()
LAYOUT = lay_out(nsim.read_flows(FRAME))
IN_UNITS = FRAME.assign(flow=FRAME["flow"] / LAYOUT.unit)
SAMPLES = bootstrap(len(FRAME), 0, range(4))
START = np.array([[0.1, -0.2], [0.2, -0.1], [0.3, 0.25]])


def our_loss(weights):
    table = jax.tree.map(np.array, LAYOUT.table)  # JAX remembers a closed-over array's precision.
    return Exact(table, Sample(*(LAYOUT.place(counts)[0] for counts in SAMPLES[:2]))).train(weights)


def their_loss(weights):
    return reference.loss(weights, IN_UNITS, SAMPLES.train[0])


def path(search, keys, step_size):
    def step(state, key):
        state = search.step(key, state, our_loss, step_size)
        return state, state.weights

    return np.asarray(jax.jit(lambda w: jax.lax.scan(step, search.init(w, our_loss), keys)[1])(START))


def test_an_alopex_trajectory_matches_numpy():
    with jax.enable_x64(True):
        keys = jax.random.split(jax.random.key(0), 100)
        ours = path(alopex, keys, 0.01)
        uniforms = np.asarray(jax.jit(jax.vmap(lambda key: alopex.draw(key, alopex.init(START, jnp.sum))))(keys))
    np.testing.assert_allclose(ours, reference.alopex_path(START, their_loss, 0.01, uniforms), atol=1e-12)
    assert their_loss(ours[-1]) < their_loss(START)


def test_alopexs_draws_are_uniform_and_independent():
    draw = jax.jit(jax.vmap(lambda n: alopex.draw(step_key(0, 0, n), alopex.init(jnp.ones((3, 3)), jnp.sum))))
    draws = np.asarray(draw(np.arange(20_000))).reshape(-1, 9)
    np.testing.assert_allclose(np.quantile(draws, [0.1, 0.5, 0.9], axis=0).T, [[0.1, 0.5, 0.9]] * 9, atol=0.015)
    np.testing.assert_allclose(np.corrcoef(draws.T), np.eye(9), atol=0.03)


def test_a_gradient_trajectory_matches_numpy():
    with jax.enable_x64(True):
        ours = path(gradient, jax.random.split(jax.random.key(0), 5), 1e-5)
    weights = START
    for found in ours:
        weights = weights - 1e-5 * reference.slope(their_loss, weights)
        np.testing.assert_allclose(found, weights, atol=1e-9)


def bowl(weights):
    return 100 * ((weights - jnp.array([1.0, -2.0])) ** 2).sum()


@pytest.mark.parametrize(
    ("init", "step"),
    [
        (alopex.init, lambda key, state: alopex.step(key, state, bowl, 0.02)),
        (gradient.init, lambda key, state: gradient.step(key, state, bowl, 1e-3)),
        (
            lambda w, f: gradient.init(w, f, optax.adam),
            lambda key, s: gradient.step(key, s, bowl, 0.05, optax.adam),
        ),
        (
            scoring.init,
            lambda key, s: scoring.step(key, s, bowl, lambda w: (jax.grad(bowl)(w), 200 * jnp.eye(2))),
        ),
    ],
    ids=["alopex", "descent", "adam", "scoring"],
)
def test_every_search_finds_a_minimum_under_jit_vmap_and_scan(init, step):
    def search(weights, keys):
        return jax.lax.scan(lambda state, key: (step(key, state), None), init(weights, bowl), keys)[0].weights

    found = jax.jit(jax.vmap(search))(jnp.zeros((3, 2)), jax.random.split(jax.random.key(0), (3, 2000)))
    np.testing.assert_allclose(found, [[1, -2]] * 3, atol=0.25)


class Position(NamedTuple):
    weights: jax.Array


@dataclass(frozen=True)
class Counting:
    """Its weight is the step's number, until it blows up at step `step_size`."""

    block: int = 7
    unroll: int = 1

    def init(self, weights, objective):
        return Position(weights)

    def draw(self, key, state):
        return None

    def move(self, drawn, state, objective, step_size):
        return Position(jnp.where(state.weights + 1 >= step_size, jnp.nan, state.weights + 1))


class Scripted:
    """Its losses are read from a list: the quick ones, then the exact ones."""

    def __init__(self, data, sample):
        self.script = sample

    def validation(self, weights):
        return jnp.where(jnp.isnan(weights[0]), jnp.nan, self.script[0, weights[0].astype(int)])

    def exact_validation(self, weights):
        return self.script[1, weights[0].astype(int)]


def drive(scripts, patience, max_steps, batch_size=1, steps_per_call=10, blow_up=np.inf):
    count = len(scripts)
    members = Members(scripts, np.arange(count), np.full(count, blow_up))
    limits = Limits(0, patience, max_steps, np.array([0, 14, 700]), steps_per_call)
    return run_search(Counting(), Scripted, (), members, np.zeros((count, 1)), limits, batch_size=batch_size)


@given(st.integers(0, 10**6), st.integers(1, 30), st.integers(1, 90), st.sampled_from([1, 3]), st.integers(1, 50))
def test_the_driver_stops_exactly_where_a_plain_loop_does(seed, patience, max_steps, batch_size, steps_per_call):
    scripts = np.random.default_rng(seed).normal(-0.1, 1, (5, 100)).cumsum(1)
    track = drive(np.stack([scripts, scripts], 1), patience, max_steps, batch_size, steps_per_call)
    for member, script in enumerate(scripts):
        best = step = 0
        while step - best < patience and step < max_steps:
            step += 1
            best = step if script[step] < script[best] else best
        status = Status.EARLY_STOP if step - best >= patience else Status.STEP_LIMIT
        assert (track.steps[member], track.best.step[member], track.status[member]) == (step, best, status)
        assert track.history[member, :, 0].tolist() == [0, script[: min(step, 14) + 1].argmin(), best]


def test_the_exact_model_overrules_a_best_that_only_the_approximation_saw():
    scripts = np.ones((5, 2, 100))
    scripts[:, :, 3], scripts[:, 0, 10], scripts[:, 1, 10] = 0.5, 0.1, np.inf
    assert (drive(scripts, 30, 90).best.step == 3).all()


def test_a_search_that_blows_up_keeps_its_best_and_says_so():
    track = drive(np.tile(-np.arange(100.0), (5, 2, 1)), 30, 90, blow_up=17)
    assert (track.status == Status.DIVERGED).all() and (track.best.weights == 16).all()


def test_vmapped_exact_searches_in_float64_follow_the_quick_ones():
    """The path of an accelerator beside that of a CPU. Rounding parts two trajectories in the end."""
    settings = {"method": "alopex", "hidden": 2, "max_steps": 60}
    quick = fit_paper(LAYOUT, *SAMPLES[:2], **settings)
    with jax.enable_x64(True):
        exact = fit_paper(LAYOUT, *SAMPLES[:2], exact=True, batch_size=3, **settings)
    np.testing.assert_allclose(quick.weights, exact.weights, atol=1e-5)
    np.testing.assert_array_equal(quick.best_step, exact.best_step)
    assert (quick.best_step > 0).any()


def test_redrawing_replaces_the_starts_that_blow_up_at_once_and_no_others():
    samples = bootstrap(len(FRAME), 0, range(40))
    settings = {"method": "gradient", "hidden": 2, "step": 5e-5, "max_steps": 800}
    kept, redrawn = (fit_paper(LAYOUT, *samples[:2], redraw=redraw, **settings) for redraw in (False, True))
    blown = (kept.status == "diverged") & (kept.steps == 400)
    assert (redrawn.status == "diverged").sum() < blown.sum() / 2
    np.testing.assert_array_equal(kept.weights[~blown], redrawn.weights[~blown])
