"""The whole learner as pure functions: scales, a bank of networks, two linear models and the mixer.

The voters do not depend on each other or on the mixer, so `scan` takes each through all the rows in turn.
"""

from collections.abc import Sequence
from functools import partial
from types import ModuleType
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from nsim_jax.ice import linear, mixer, network, paper, scaling
from nsim_jax.ice.loops import over_rows, put, repeated, take
from nsim_jax.ice.network import Vote
from nsim_jax.ice.scaling import Sample
from nsim_jax.ice.settings import BANKS, CAPACITY, LINEAR_MODELS, PaperSettings, Settings


class Intake(NamedTuple):
    scales: scaling.Scales
    waiting: Array  # a ring of delay + 1 rows, whose labels may not be used yet
    cursor: Array


class Bank(NamedTuple):
    """Voters of one kind, stacked along the first axis."""

    voters: Any
    settings: Any


class State(NamedTuple):
    intake: Intake
    banks: tuple[Bank, ...]  # the networks, then the linear models unless the rule is the paper's
    mixer: mixer.Mixer


class Prediction(NamedTuple):
    value: Array
    std: Array  # the expected root mean square error; infinite until two rows are learnt
    prototypes: Array  # in all the networks together
    models: Array


_KINDS: dict[type, ModuleType] = {network.Network: network, paper.PaperNetwork: paper, linear.Linear: linear}


def _bank(voter: Any, settings: Sequence[Any]) -> Bank:
    return Bank(repeated(voter, len(settings)), jax.tree.map(lambda *each: jnp.array(each, float), *settings))


def init(
    inputs: int,
    settings: Settings | PaperSettings | Sequence[Settings] | None = None,
    *,
    degree: str = "linear",
    capacity: int = CAPACITY,
    delay: int = 0,
) -> State:
    """An empty learner with one network for each of `settings`; `PaperSettings` selects the paper's rule."""
    if isinstance(settings, PaperSettings):
        banks: tuple[Bank, ...] = (_bank(paper.init(inputs, degree, capacity), [settings]),)
    else:
        each = BANKS[degree] if settings is None else [settings] if isinstance(settings, Settings) else settings
        banks = (
            _bank(network.init(inputs, degree, capacity), each),
            _bank(linear.init(inputs), LINEAR_MODELS),
        )
    waiting = jnp.full((delay + 1, inputs + 1), jnp.nan, float)
    voters = sum(len(bank.settings.alpha) for bank in banks)
    return State(
        Intake(scaling.init(inputs), waiting, jnp.zeros((), jnp.int32)),
        banks,
        mixer.init(inputs, voters, delay),
    )


def _query(scales: scaling.Scales, x: Array) -> Sample:
    return scaling.update(scales, x, jnp.array(jnp.nan, x.dtype))[1]


def _admit(intake: Intake, row: Array) -> tuple[Intake, tuple[Sample, ...]]:
    """The sample to predict and, if labels are delayed, the older one to learn."""
    scales, waiting, cursor = intake
    queries = []
    if len(waiting) > 1:
        queries.append(_query(scales, row[:-1]))
        waiting, cursor = put(waiting, cursor, row), (cursor + 1) % len(waiting)
        row = take(waiting, cursor)
    scales, lesson = scaling.update(scales, row[:-1], row[-1])
    return Intake(scales, waiting, cursor), (*queries, lesson)


def _scan_bank(bank: Bank, samples: tuple[Sample, ...], count: Array | None) -> tuple[Bank, Vote]:
    kind = _KINDS[type(bank.voters)]

    def step(settings: Any, voter: Any, row: tuple[Sample, ...]) -> tuple[Any, Vote]:
        learnt, vote = kind.update(voter, settings, row[-1])
        return learnt, kind.predict(voter, settings, row[0]) if len(row) > 1 else vote

    voters, votes = lax.map(lambda one: over_rows(partial(step, one.settings), one.voters, samples, count), bank)
    return bank._replace(voters=voters), votes


def _cast(state: mixer.Mixer, sample: Sample, votes: Vote) -> tuple[mixer.Ballot, Prediction]:
    ballot = mixer.cast(state, sample, votes.value, votes.variance)
    if len(votes.value) == 1:  # The paper's network speaks for itself.
        ballot = ballot._replace(value=votes.value[0])
    std = mixer.error_estimate(state, ballot)
    return ballot, Prediction(ballot.value, std, votes.prototypes.sum(), votes.models.sum())


def _mix(state: mixer.Mixer, row: tuple[tuple[Sample, ...], Vote]) -> tuple[mixer.Mixer, Prediction]:
    samples, votes = row
    ballot, prediction = _cast(state, samples[0], votes)
    return mixer.update(state, ballot, samples[-1]), prediction


def _blanked(prediction: Prediction, x: Array) -> Prediction:
    known = scaling.is_known(x).all(axis=-1)
    return prediction._replace(
        value=jnp.where(known, prediction.value, jnp.nan), std=jnp.where(known, prediction.std, jnp.nan)
    )


def scan(state: State, X: Array, y: Array, count: Array | None = None) -> tuple[State, Prediction]:
    """Predict each row and then learn it. A row with a missing value is not learnt.

    With `count`, only that many rows are read.
    """
    rows = jnp.column_stack([X, y]).astype(state.intake.waiting.dtype)
    intake, samples = over_rows(_admit, state.intake, rows, count)
    banks, votes = zip(*(_scan_bank(bank, samples, count) for bank in state.banks), strict=True)
    by_row = jax.tree.map(lambda *each: jnp.concatenate(each).T, *votes)
    mixed, prediction = over_rows(_mix, state.mixer, (samples, by_row), count)
    return State(intake, banks, mixed), _blanked(prediction, rows[:, :-1])


def update(state: State, x: Array, y: Array) -> tuple[State, Prediction]:
    """Learn one row; the prediction is the one made before it."""
    state, prediction = scan(state, jnp.asarray(x)[None], jnp.asarray(y)[None])
    return state, take(prediction, 0)


def _poll(state: State, x: Array) -> tuple[mixer.Ballot, Prediction]:
    sample = _query(state.intake.scales, x)
    votes = [jax.vmap(_KINDS[type(bank.voters)].predict, (0, 0, None))(*bank, sample) for bank in state.banks]
    return _cast(state.mixer, sample, jax.tree.map(lambda *each: jnp.concatenate(each), *votes))


def predict(state: State, x: Array) -> Prediction:
    """What `update` would predict if `x` came next."""
    x = jnp.asarray(x, state.intake.waiting.dtype)
    return _blanked(_poll(state, x)[1], x)


def simulate(state: State, window: Array, shocks: Array) -> Array:
    """Continue a series from its last values, adding `shocks` times the expected error at each step."""

    def step(carry: tuple[mixer.Mixer, Array], shock: Array) -> tuple[tuple[mixer.Mixer, Array], Array]:
        memory, window = carry
        ballot, prediction = _poll(state._replace(mixer=memory), window)
        value = prediction.value + jnp.where(shock == 0, 0, shock * prediction.std)
        return (mixer.imagined(memory, ballot, window, value), jnp.append(window[1:], value)), value

    return lax.scan(step, (state.mixer, window), shocks)[1]
