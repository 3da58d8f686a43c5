"""One prediction from the votes of several learners, and the size of its error.

Three steps, each learnt online: a blend that favours the votes with small recent errors; a regression of the
blend's error on the votes' disagreement and on the last errors; and the share of that correction that has
lately helped.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from nsim_jax.core.arrays import choose, ratio
from nsim_jax.ice.local import capped_square, kalman, loosened
from nsim_jax.ice.loops import put, repeated, take
from nsim_jax.ice.scaling import Sample

ERROR_LAGS = 3
# Memories, in rows
_SHORT_MEMORY = 21
_LONG_MEMORY = 93
_MSE_MEMORY = 200
_BENEFIT_MEMORY = 410
# A vote's weight is a product of powers of its losses and of the variance that it claims for this row
_SHORT_POWER = 9.7
_LONG_POWER = 1.8
_VARIANCE_POWER = 0.37
_VARIANCE_FLOOR = 8
# Caps, in root mean square errors; the last in standard deviations of the target
_ERROR_CAP = 9.9
_FEATURE_CAP = 9.9
_HUBER = 6
_LOSS_CAP = 2.2
# The correction
_VOTE_PRIOR = 0.069
_HISTORY_PRIOR = 0.15
_DRIFT = 1.1e-05
_BENEFIT_PRIOR = 0.0009


class Ballot(NamedTuple):
    """What a prediction was made from, kept until its label comes."""

    votes: Array
    features: Array
    blend: Array
    correction: Array
    value: Array
    spread: Array


class Mixer(NamedTuple):
    rows: Array
    losses: Array  # each vote's mean square error, over a short and a long memory
    mse: Array  # the blend's
    coef: Array
    covariance: Array
    benefit: Array  # means of correction * error and of correction ** 2
    calibration: Array  # mean of squared error over spread
    errors: Array  # the blend's last errors, newest first
    last_x: Array
    last_y: Array
    stride: Array  # mean square distance from one row to the next
    waiting: Ballot  # a ring of delay + 1 ballots
    cursor: Array


def init(inputs: int, voters: int, delay: int) -> Mixer:
    zero, size = jnp.zeros(()), voters + ERROR_LAGS + 1
    ballot = Ballot(jnp.zeros(voters), jnp.zeros(size), zero, zero, zero, zero)
    return Mixer(
        rows=zero,
        losses=jnp.zeros((2, voters)),
        mse=zero,
        coef=jnp.zeros(size),
        covariance=jnp.zeros((size, size)),
        benefit=jnp.zeros(2),
        calibration=jnp.ones(()),
        errors=jnp.zeros(ERROR_LAGS),
        last_x=jnp.zeros(inputs),
        last_y=zero,
        stride=zero,
        waiting=repeated(ballot, delay + 1),
        cursor=jnp.zeros((), jnp.int32),
    )


def _stride(mixer: Mixer, sample: Sample) -> Array:
    return jnp.sum(((sample.x - mixer.last_x) * sample.inverse_sd) ** 2)


def cast(mixer: Mixer, sample: Sample, votes: Array, variances: Array) -> Ballot:
    logs = jnp.log(mixer.losses + jnp.finfo(votes.dtype).tiny)
    score = -(
        _SHORT_POWER * logs[0]
        + _LONG_POWER * logs[1]
        + _VARIANCE_POWER * jnp.log(variances + _VARIANCE_FLOOR * mixer.mse + jnp.finfo(votes.dtype).tiny)
    )
    weights = jnp.exp(score - score.max())
    weights /= weights.sum()
    blend = jnp.sum(weights * votes)

    # The last errors speak only for a row that could be the next: no farther off than rows usually are.
    usual = (4 * len(mixer.waiting.blend) ** 2) * mixer.stride + 1e-12
    follows = 1 / (1 + (_stride(mixer, sample) / (2 * usual)) ** 2)
    bound = _FEATURE_CAP * jnp.sqrt(mixer.mse)
    disagreement = jnp.clip(votes - blend, -bound, bound)
    history = jnp.clip(jnp.append(mixer.errors, mixer.last_y - blend), -bound, bound)
    features = jnp.append(disagreement, follows * history)
    correction = jnp.sum(mixer.coef * features)
    share = jnp.clip(
        ratio(mixer.benefit[0] + _BENEFIT_PRIOR * mixer.mse, mixer.benefit[1] + _BENEFIT_PRIOR * mixer.mse),
        0,
        1,
    )
    # The voters' own variances are noisy, so meet the blend's recent error halfway.
    claimed = jnp.sum(weights * (variances + 2 * (votes - blend) ** 2))
    spread = jnp.sqrt(mixer.mse * (claimed + 0.1 * mixer.mse))
    return Ballot(votes, features, blend, correction, jnp.clip(blend + share * correction, *sample.y_bounds), spread)


def error_estimate(mixer: Mixer, ballot: Ballot) -> Array:
    return jnp.where(mixer.rows > 1, jnp.sqrt(mixer.calibration * ballot.spread), jnp.inf)


def _learn(mixer: Mixer, ballot: Ballot, sample: Sample) -> Mixer:
    rows = mixer.rows + 1
    # Ballots cast before the first label came knew nothing, and say nothing about the voters.
    informed = jnp.maximum(rows - len(mixer.waiting.blend), 0)

    def mean(old: Array, new: Array, memory: Array | float) -> Array:
        return old + (new - old) * ratio(1.0, jnp.minimum(informed, memory))

    error = sample.y - ballot.blend
    squares = (sample.y - ballot.votes) ** 2
    # A row that every vote misses counts no more than an ordinary one.
    common = squares.min()
    squares *= jnp.where(common > 0, ratio(capped_square(jnp.sqrt(common), mixer.mse, _ERROR_CAP), common), 1)
    squares = jnp.minimum(squares, _LOSS_CAP**2 * sample.y_variance)
    mse = mean(
        mixer.mse,
        jnp.minimum(capped_square(error, mixer.mse, _ERROR_CAP), 16 * sample.y_variance),
        _MSE_MEMORY,
    )
    per_sd = ratio(1.0, jnp.sqrt(mse))
    features = ballot.features * per_sd
    left = (error - jnp.sum(mixer.coef * ballot.features)) * per_sd
    prior = jnp.where(np.arange(len(features)) < len(ballot.votes), _VOTE_PRIOR, _HISTORY_PRIOR)
    covariance = loosened(mixer.covariance, jnp.where(mixer.rows == 0, prior, _DRIFT * prior), prior)
    gain, covariance = kalman(covariance, features, 1.0, _HUBER / jnp.maximum(jnp.abs(left), _HUBER))
    bound = _ERROR_CAP * jnp.sqrt(mse)
    benefit = ballot.correction * jnp.stack([jnp.clip(error, -bound, bound), ballot.correction])
    surprise = jnp.where(ballot.spread > 0, ratio((sample.y - ballot.value) ** 2, ballot.spread), 1)
    return mixer._replace(
        rows=rows,
        losses=mean(mixer.losses, squares, jnp.array([[_SHORT_MEMORY], [_LONG_MEMORY]])),
        mse=mse,
        coef=mixer.coef + gain * left,
        covariance=covariance,
        benefit=mean(mixer.benefit, benefit, _BENEFIT_MEMORY),
        calibration=mean(mixer.calibration, jnp.minimum(surprise, 25 * mixer.calibration + 1e-6), 30),
        errors=jnp.append(jnp.where(informed > 0, error, 0), mixer.errors[:-1]),
        last_x=sample.x,
        last_y=sample.y,
        stride=mean(mixer.stride, _stride(mixer, sample), 100),
    )


def imagined(mixer: Mixer, ballot: Ballot, x: Array, y: Array) -> Mixer:
    """The short memory as it would be after the row (x, y), with nothing learnt from it."""
    return mixer._replace(errors=jnp.append(y - ballot.blend, mixer.errors[:-1]), last_x=x, last_y=y)


def update(mixer: Mixer, ballot: Ballot, lesson: Sample) -> Mixer:
    """File the ballot just cast, and learn the label of the one cast `delay` rows ago."""
    ring = len(mixer.waiting.blend)
    waiting, cursor = mixer.waiting, mixer.cursor
    if ring > 1:
        waiting, cursor = put(waiting, cursor, ballot), (cursor + 1) % ring
        ballot = take(waiting, cursor)
    learnt = choose(lesson.learnable, _learn(mixer, ballot, lesson), mixer)
    return learnt._replace(waiting=waiting, cursor=cursor)
