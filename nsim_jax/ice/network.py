"""One ICE network whose local models learn from every row that activates them."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from nsim_jax.core.arrays import ratio
from nsim_jax.ice import fields, local
from nsim_jax.ice.loops import gather, put, repeated, take, when
from nsim_jax.ice.scaling import Sample
from nsim_jax.ice.settings import Settings

ACTIVE = 4  # the most active local models, which alone predict and learn
WINS_PER_MOVE = 3  # a move measures the distance to every prototype, which is a quarter of a row's work
IDLE_ROWS_PER_SLOT = 4


class Network(NamedTuple):
    """Prototype k has local model k."""

    origin: Array  # the first input; measured from it, positions can do with single precision
    fields: fields.Fields
    models: local.Model
    wins: Array  # rows for which a prototype was the most active, since it was made or last split
    relevance: Array  # of each input: the mean square of its standardised local slopes
    progress: local.Progress


class Vote(NamedTuple):
    """A learner's prediction, and the size of the learner that made it."""

    value: Array
    variance: Array
    prototypes: Array
    models: Array


class _Active(NamedTuple):
    """The most active prototypes at an input, the winner first."""

    metric: Array
    slots: Array
    models: local.Model
    remoteness: Array
    log_activation: Array  # relative to the winner's
    vote: Vote


def init(inputs: int, degree: str, capacity: int) -> Network:
    return Network(
        origin=jnp.zeros(inputs),
        fields=fields.init(inputs, capacity, jnp.float32),
        models=repeated(local.blank(inputs, degree), capacity),
        wins=jnp.zeros(capacity, jnp.int32),
        relevance=jnp.zeros(inputs),
        progress=local.no_progress(),
    )


def _active(net: Network, settings: Settings, sample: Sample) -> _Active:
    share = (net.relevance + 1e-3) / (net.relevance.max() + 1e-3)
    metric = sample.inverse_sd * (1 - settings.relevance + settings.relevance * jnp.sqrt(share))
    remoteness = fields.remoteness(net.fields, sample.x - net.origin, metric)
    slots = fields.smallest(remoteness, min(ACTIVE, len(remoteness)))
    near, models = gather((remoteness, net.models), slots)
    size = net.fields.size
    near = jnp.where(slots < size, near, 0).astype(metric.dtype)
    log_activation = jnp.where(slots < size, jnp.log(settings.overlap) * jnp.maximum(near - near[0], 0), -jnp.inf)
    weights = jnp.exp(log_activation) / (1 + settings.precision * ratio(models.mse, net.progress.usual_mse))
    weights = ratio(weights, weights.sum())
    value = jnp.sum(weights * local.value(models.anchor, models.coef, sample.x))
    vote = Vote(value, jnp.sum(weights * models.mse) * (1 + jnp.minimum(near[0], 100)), size, size)
    return _Active(metric, slots, models, near, log_activation, vote)


def predict(net: Network, settings: Settings, sample: Sample) -> Vote:
    return _active(net, settings, sample).vote


def _child(parent: local.Model, settings: Settings, sample: Sample, metric: Array) -> local.Model:
    """A model anchored at the sample, with its parent's value and slope but less sure of them."""
    apart = jnp.sum(((sample.x - parent.anchor) * metric) ** 2)
    doubt = settings.doubt * ratio(parent.mse, sample.y_variance) * local.by_order(parent, 1 / (apart + 1e-4))
    covariance = local.loosened(parent.covariance, doubt, local.variance_limit(parent, settings))
    return parent._replace(anchor=sample.x, coef=local.recentred(parent, sample.x), covariance=covariance)


def _taught(
    net: Network, settings: Settings, sample: Sample, active: _Active, insert: Array, vacant: Array
) -> local.Model:
    """The local models after the sample. A newcomer learns it in place of the least active model."""
    last = len(active.slots) - 1
    newcomer = insert & (np.arange(last + 1) == last)
    slots = jnp.where(newcomer, vacant, active.slots)
    weights = jnp.where(newcomer, 1, jnp.exp(settings.sharing * active.log_activation))
    pupils = when(insert, lambda m: put(m, last, _child(take(m, 0), settings, sample, active.metric)), active.models)

    def teach(rank: Array, models: local.Model) -> local.Model:
        slot, weight, model = take((slots, weights, pupils), rank)
        return put(models, slot, local.learn(model, settings, sample, active.metric, weight, net.progress))

    return lax.fori_loop(0, sample.learnable * len(slots), teach, net.models)


def _placed(
    old: fields.Fields, settings: Settings, x: Array, active: _Active, insert: Array, vacant: Array
) -> fields.Fields:
    """Add a prototype at `x` or move the winner toward it. Fields narrow along inputs whose slopes vary."""
    position, stretch = fields.prototype(old, active.slots[0])
    slopes = ratio(local.slopes(active.models), active.metric)
    bend = jnp.sum(jnp.exp(active.log_activation)[:, None] * (slopes - slopes[0]) ** 2, axis=0)
    wanted = 1 + settings.elongation * ratio(bend, bend.mean())
    return fields.place(
        old,
        jnp.where(insert, vacant, active.slots[0]),
        jnp.where(insert, x, position + settings.move * (x - position)),
        stretch + settings.shaping * (wanted / wanted.mean() - stretch),
        active.metric,
    )


def _vacancy(net: Network) -> tuple[Array, Array]:
    """A slot for a new prototype, and whether it is free. A full network looks at one slot a row for one
    that the inputs have long left behind."""
    capacity, rows = len(net.wins), net.progress.rows
    is_full = net.fields.size == capacity
    slot = jnp.where(is_full, lax.rem(rows, float(capacity)).astype(jnp.int32), net.fields.size)
    return slot, ~is_full | (rows - take(net.models.last_row, slot) > IDLE_ROWS_PER_SLOT * capacity)


def update(net: Network, settings: Settings, sample: Sample) -> tuple[Network, Vote]:
    """Learn a sample; the vote is the one cast before it."""
    active = _active(net, settings, sample)
    winner, size = active.slots[0], net.fields.size
    coefficients = net.models.coef.shape[1]
    error, wins = sample.y - active.vote.value, take(net.wins, winner)
    vacant, has_room = _vacancy(net)
    split = (
        (error**2 > settings.alpha**2 * net.progress.usual_mse)
        & (wins >= coefficients * (settings.patience + settings.ageing * size))
        & (active.remoteness[0] > 1e-18)
        & has_room
    )
    insert = sample.learnable & (split | (size == 0))
    move = sample.learnable & (wins % WINS_PER_MOVE == 0)
    origin = jnp.where(insert & (size == 0), sample.x, net.origin)
    progress = local.advance(net.progress, settings, sample, error)
    effect = ratio(ratio(local.slopes(active.models)[0], sample.inverse_sd) ** 2, sample.y_variance)
    rate = jnp.where(sample.learnable, 1 / jnp.clip(progress.rows, 1, 200), 0)
    learnt = Network(
        origin=origin,
        fields=when(
            insert | move,
            lambda f: _placed(f, settings, sample.x - origin, active, insert, vacant),
            net.fields,
        ),
        models=_taught(net, settings, sample, active, insert, vacant),
        wins=put(net.wins, winner, jnp.where(insert, 0, wins + sample.learnable)),
        relevance=net.relevance + rate * (jnp.minimum(effect, 4) - net.relevance),
        progress=progress,
    )
    return learnt, active.vote
