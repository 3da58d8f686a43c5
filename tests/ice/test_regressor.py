import pickle
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from river import evaluate, metrics
from river.checks import common
from sklearn.utils import estimator_checks

from nsim_jax import NsimError, archive
from nsim_jax.ice import ICERegressor, PaperSettings, Settings, engine

FIXTURES = Path(__file__).parents[1] / "fixtures"


def as_dicts(stream, rows):
    return [({"a": a, "b": b}, y) for (a, b), y in zip(stream[0][:rows], stream[1], strict=False)]


def assert_same_state(model, other):
    np.testing.assert_equal(engine.to_arrays(model.state_), engine.to_arrays(other.state_))


def test_one_row_at_a_time_gives_the_predictions_of_learn_many(stream, one_pass):
    model, predicted = ICERegressor(), []
    for x, y in as_dicts(stream, 200):
        predicted.append(model.predict_one(x))
        model.learn_one(dict(reversed(x.items())) if predicted[1:] else x, y)
    np.testing.assert_allclose(predicted, one_pass[:200], atol=1e-5)
    assert model.predict(stream[0][200:300])[0] == pytest.approx(one_pass[200], abs=1e-5)


def test_fit_starts_afresh_and_predicts_unseen_rows(stream):
    X, y = stream
    model = ICERegressor().fit(X, -y).fit(X[:2000], y[:2000])
    assert_same_state(model, ICERegressor().partial_fit(X[:500], y[:500]).partial_fit(X[500:2000], y[500:2000]))
    assert model.score(X[2000:], y[2000:]) > 0.99


def test_columns_are_matched_by_name(stream):
    frame = pd.DataFrame(stream[0], columns=["a", "b"])
    model = ICERegressor().fit(frame, stream[1])
    np.testing.assert_array_equal(model.predict(frame[["b", "a"]]), model.predict(stream[0]))
    with pytest.raises(NsimError, match="inputs c are new"):
        model.learn_one({"a": 1, "c": 2}, 0)
    with pytest.raises(NsimError, match="inputs b are missing"):
        model.predict(frame[["a"]])


def test_incomplete_rows_are_counted_and_leave_the_state_as_it_was(stream, one_pass):
    at = [0, 50, 50, 2500]
    X = np.insert(stream[0], at, [[np.nan, 0], [0, np.inf], [0, 0], [9.97e36, 0]], axis=0)
    y = np.insert(stream[1], at, [1, 1, np.nan, 1])
    model = ICERegressor()
    predicted = model.learn_many(X, y)
    assert np.flatnonzero(np.isnan(predicted)).tolist() == [0, 51, 2503]
    np.testing.assert_array_equal(np.delete(predicted, [0, 51, 52, 2503]), one_pass)
    assert (model.n_rows_, model.n_skipped_) == (3004, 4)
    assert_same_state(model, ICERegressor().fit(*stream))


def test_saving_or_pickling_midway_changes_no_prediction(stream, one_pass, tmp_path):
    X, y = stream
    model = ICERegressor().fit(X[:1234], y[:1234])
    model.set_params(capacity=8).save(tmp_path / "state.nsim")
    for resumed in (ICERegressor.load(tmp_path / "state.nsim"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(resumed.learn_many(X[1234:], y[1234:]), one_pass[1234:])
        assert resumed.n_rows_ == len(y)


def test_format_1_still_opens():
    model = ICERegressor.load(FIXTURES / "ice_format_1.nsim")
    assert (model.n_rows_, model.delay, model.notes_) == (400, 1, {"target": "y"})
    assert model.predict_one({"b": 0.5, "a": 0.25}) == pytest.approx(0.848, abs=0.01)  # as when it was saved


def test_a_damaged_file_is_named(tmp_path):
    with archive.reading(FIXTURES / "ice_format_1.nsim", "ICE learner", 1) as (header, arrays):
        archive.write(tmp_path / "cut.nsim", "ICE learner", 1, header, arrays | {"mixer.coef": np.zeros(1)})
    zipfile.ZipFile(tmp_path / "empty.nsim", "w").close()
    for name in ("cut.nsim", "empty.nsim"):
        with pytest.raises(NsimError, match=f"{name} is not a saved ICE learner, or is damaged"):
            ICERegressor.load(tmp_path / name)


def test_a_forecast_continues_a_nonlinear_series_and_grows_less_sure():
    series = [0.1, 0.1]
    while len(series) < 3000:
        series.append(1 - 1.4 * series[-1] ** 2 + 0.3 * series[-2])  # Hénon's map
    past, future = series[:-12], series[-12:]
    model = ICERegressor()
    assert len(model.learn_series(past, lags=2)) == len(past) - 2
    path, std = model.forecast(past, 12, return_std=True)
    np.testing.assert_allclose(path[:4], future[:4], atol=0.02)
    assert (path[0], std[0]) == pytest.approx(model.predict_one(past[-2:], return_std=True), rel=1e-4)
    assert std[-3:].mean() > 5 * std[0]


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"degree": "cubic"}, "choose one of linear, quadratic"),
        ({"capacity": 0}, "capacity is 0"),
        ({"delay": 1.5}, "delay is 1.5"),
        ({"settings": Settings(overlap=1)}, "overlap is 1"),
        ({"settings": [Settings(drift=np.nan)]}, "drift is nan"),
        ({"settings": PaperSettings()}, 'rule="prototypes"'),
        ({"rule": "prototypes", "settings": Settings()}, "must be a PaperSettings"),
    ],
)
def test_bad_parameters_are_named(stream, params, message):
    with pytest.raises(NsimError, match=message):
        ICERegressor(**params).fit(*stream)


def test_bad_rows_are_refused_and_lose_nothing(stream):
    X, y = stream
    model = ICERegressor().fit(X, y)
    for call, message in [
        (lambda: model.learn_many(X, y[:5]), "one target for each row"),
        (lambda: model.learn_many([["a", 1]], [1]), "numbers only"),
        (lambda: model.learn_one([1, 2, 3], 1), "expecting 2 features"),
        (lambda: model.fit(X, y * np.nan), "no row to learn"),
        (lambda: model.fit(np.zeros((2, 501)), [0, 0]), "limit is 500"),
        (lambda: model.forecast([1.0], 3), "end with 2 known values"),
    ]:
        with pytest.raises(NsimError, match=message):
            call()
    assert_same_state(model, ICERegressor().fit(X, y))


# Those of scikit-learn's checks that need no more than two inputs: each other number compiles anew.
@pytest.mark.parametrize(
    "check",
    [
        "check_estimator_cloneable",
        "check_no_attributes_set_in_init",
        "check_do_not_raise_errors_in_init_or_set_params",
        "check_get_params_invariance",
        "check_set_params",
        "check_estimators_overwrite_params",
        "check_estimators_unfitted",
        "check_estimator_sparse_array",
        "check_complex_data",
        "check_fit_idempotent",
        "check_fit_check_is_fitted",
        "check_n_features_in",
        "check_requires_y_none",
        "check_fit1d",
    ],
)
def test_scikit_learns_conventions(check):
    getattr(estimator_checks, check)("ICERegressor", ICERegressor())


@pytest.mark.parametrize(
    "check", ["check_pickling", "check_radically_disappearing_features", "check_no_state_aliasing_with_input"]
)
def test_rivers_conventions(stream, check):
    getattr(common, check)(ICERegressor(), as_dicts(stream, 30))


def test_rivers_evaluator_takes_it(stream, one_pass):
    score = evaluate.progressive_val_score(as_dicts(stream, 100), ICERegressor(), metrics.MAE())
    assert score.get() == pytest.approx(np.mean(abs(one_pass - stream[1])[:100]), abs=1e-5)
