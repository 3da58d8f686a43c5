"""Each new shape of learner takes seconds to compile, so most tests share this stream of two inputs."""

import numpy as np
import pytest

from nsim_jax.ice import ICERegressor


@pytest.fixture(scope="session")
def stream():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (3000, 2))
    y = np.sin(3 * X[:, 0]) + X[:, 1] ** 2 + 0.05 * rng.normal(size=len(X))
    X.flags.writeable = y.flags.writeable = False
    return X, y


@pytest.fixture(scope="session")
def one_pass(stream):
    return ICERegressor().learn_many(*stream)
