"""The paper's rule, step by step, on a worked example in unscaled units."""

import jax
import numpy as np
import pytest

from nsim_jax.ice import ICERegressor, PaperSettings, paper
from nsim_jax.ice.scaling import Sample

SETTINGS = PaperSettings(alpha=0.5, overlap=0.2, move=0.5)
update = jax.jit(paper.update)


def learn(net, x, y):
    x = np.atleast_1d(np.float32(x))
    sample = Sample(x, np.float32(y), np.ones_like(x), 0.0, 1.0, np.array([-np.inf, np.inf]), True)
    net, vote = update(net, SETTINGS, sample)
    return net, float(vote.value)


def check(net, position, reach, model_of, lines):
    """`lines` maps a model to its intercept and slope."""
    size = len(position)
    assert net.fields.size == size
    np.testing.assert_allclose(net.fields.position[0, :size], position, rtol=1e-6)
    np.testing.assert_allclose(1 / net.fields.inverse_reach[:size], reach, rtol=1e-6)
    assert net.model_of[:size].tolist() == model_of
    for model, line in lines.items():
        value, slope = net.coef[model]
        np.testing.assert_allclose([value - slope * net.anchor[model, 0], slope], line, atol=1e-5)


def test_worked_example():
    # The first prototype covers the whole domain with a constant.
    net, _ = learn(paper.init(1, "linear", 8), 0, 1)
    check(net, [0], [1e12], [0], {0: (1, 0)})

    # An error above alpha adds a prototype; the two fix a line, and each field shrinks to the other.
    net, predicted = learn(net, 2, 3)
    assert predicted == pytest.approx(1)
    check(net, [0, 2], [4, 4], [0, 0], {0: (1, 1)})

    # An error below alpha moves the winner halfway, to (0.25, 1.35), and the line is solved again.
    net, predicted = learn(net, 0.5, 1.7)
    assert predicted == pytest.approx(1.5)
    slope = (3 - 1.35) / 1.75
    check(net, [0.25, 2], [1.75**2] * 2, [0, 0], {0: (3 - 2 * slope, slope)})

    # The line has its two prototypes, so a third splits it into three constants, as in the paper's figure 3.
    net, predicted = learn(net, 1, 0)
    assert predicted == pytest.approx(3 - slope)
    check(net, [0.25, 2, 1], [0.75**2, 1, 0.75**2], [0, 1, 2], {0: (1.35, 0), 1: (3, 0), 2: (0, 0)})

    # The output blends them by activation. The next prototype makes its neighbour's model a line again.
    net, predicted = learn(net, 1.25, 2)
    activation = 0.2 ** np.array([1 / 0.75**2, 0.75**2, 0.25**2 / 0.75**2])
    assert predicted == pytest.approx(np.average([1.35, 3, 0], weights=activation))
    check(net, [0.25, 2, 1, 1.25], [0.75**2, 0.75**2, 0.25**2, 0.25**2], [0, 1, 2, 2], {2: (-8, 8)})

    # Where no prototype is active above lambda, a new constant model begins.
    net, _ = learn(net, 5, 9)
    reach = [0.75**2, 0.75**2, 0.25**2, 0.25**2, 9]
    check(net, [0.25, 2, 1, 1.25, 5], reach, [0, 1, 2, 2, 4], {1: (3, 0), 2: (-8, 8), 4: (9, 0)})


def test_three_prototypes_fix_a_parabola():
    net = paper.init(1, "quadratic", 8)
    for x in (0, 4, 1):
        net, _ = learn(net, x, x**2 - 2 * x + 3)
    assert learn(net, 2.5, 0)[1] == pytest.approx(2.5**2 - 2 * 2.5 + 3, rel=1e-4)


def test_the_estimator_learns_by_the_papers_rule_and_resumes(stream, tmp_path):
    X, y = stream
    model = ICERegressor(rule="prototypes", settings=PaperSettings(alpha=0.3))
    trace = model.trace(X[:2000], y[:2000])
    assert np.std((trace.value - y[:2000])[1000:]) < 0.3 * np.std(y)
    assert 1 < trace.models[-1] < trace.prototypes[-1]
    model.save(tmp_path / "paper.nsim")
    resumed = ICERegressor.load(tmp_path / "paper.nsim").learn_many(X[2000:], y[2000:])
    np.testing.assert_array_equal(resumed, model.learn_many(X[2000:], y[2000:]))
