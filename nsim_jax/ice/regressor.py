"""The estimator that users call."""

from typing import Any, Self

import numpy as np

from nsim_jax import archive
from nsim_jax.errors import NsimError, check_choice, check_count
from nsim_jax.files import PathLike
from nsim_jax.ice import conventions, engine, rows
from nsim_jax.ice.learner import Prediction, State
from nsim_jax.ice.scaling import is_known
from nsim_jax.ice.settings import CAPACITY, DEGREES, PaperSettings, Settings, resolved

KIND, FORMAT = "ICE learner", 1
MAX_INPUTS = 500
MAX_CAPACITY = 4096
MAX_DELAY = 10_000
MAX_STEPS = 100_000


class ICERegressor(conventions.Regressor):
    """An online regressor that grows local models where it errs. It needs no scaling and no tuning.

    degree: "linear" or "quadratic" local models.
    rule: "samples" fits local models to every row; "prototypes" is the paper's rule.
    settings: one `Settings` or several, a network for each; `PaperSettings` for the paper's rule.
    capacity: the most prototypes in a network. A full network goes on learning.
    delay: how many rows pass before a row's label may be used.
    """

    n_features_in_: int
    n_rows_: int
    n_skipped_: int
    notes_: dict[str, Any]
    _names: rows.Names
    _packed: engine.Packed | None = None

    def __init__(
        self,
        degree: str = "linear",
        *,
        rule: str = "samples",
        settings: Any = None,
        capacity: int = CAPACITY,
        delay: int = 0,
    ) -> None:
        self.degree = degree
        self.rule = rule
        self.settings = settings
        self.capacity = capacity
        self.delay = delay

    def trace(self, X: Any, y: Any) -> Prediction:
        """As `learn_many`, with each prediction's expected error and the networks' size at the time."""
        X, names = rows.matrix(X, *self._inputs())
        return self._learn(X, rows.targets(y, len(X)), names)

    def learn_many(self, X: Any, y: Any, return_std: bool = False) -> Any:
        """Learn the rows in order, and return the prediction made before each."""
        return _reported(self.trace(X, y), return_std)

    def learn_one(self, x: Any, y: float | None) -> None:
        X, names = rows.single(x, *self._inputs())
        self._learn(X, rows.targets([y], 1), names)

    def learn_series(self, series: Any, lags: int, return_std: bool = False) -> Any:
        """Learn each value from the `lags` before it, and return the predictions for `series[lags:]`."""
        check_count("lags", lags, 1, MAX_INPUTS)
        values = rows.series(series)
        if len(values) <= lags:
            raise NsimError(f"The series has {len(values)} values; {lags} lags need at least {lags + 1}.")
        windows = np.lib.stride_tricks.sliding_window_view(values, lags + 1)
        return self.learn_many(windows[:, :-1], windows[:, -1], return_std)

    def partial_fit(self, X: Any, y: Any) -> Self:
        self.trace(X, y)
        return self

    def fit(self, X: Any, y: Any) -> Self:
        """Forget everything, then make one pass over the rows in order."""
        fresh = self.clone().partial_fit(X, y)
        if fresh.n_skipped_ == fresh.n_rows_:
            raise NsimError("There is no row to learn: X and y are empty, or every row has a NaN or inf.")
        conventions.warn_of_column(y)
        vars(self).update(vars(fresh))
        return self

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Predict each row as if it came next. A row with a missing value gets NaN."""
        return _reported(engine.predict(self._learnt(), rows.matrix(X, *self._inputs())[0]), return_std)

    def predict_one(self, x: Any, return_std: bool = False) -> Any:
        """As `predict` for a dict or a sequence. Before any learning the answer is 0.0, as in river."""
        X, _ = rows.single(x, *self._inputs())
        value, std = 0.0, np.inf
        if self._packed:
            prediction = engine.predict(self._packed, X)
            value, std = float(prediction.value[0]), float(prediction.std[0])
        return (value, std) if return_std else value

    def forecast(self, series: Any, steps: int, return_std: bool = False) -> Any:
        """The next `steps` values of a series, each predicted from those before it. See `learn_series`."""
        packed, lags = self._learnt(), self.n_features_in_
        check_count("steps", steps, 1, MAX_STEPS)
        window = rows.series(series)[-lags:]
        if len(window) < lags or not is_known(window).all():
            raise NsimError(f"The series must end with {lags} known values, as many as the lags learnt.")
        path, std = engine.forecast(packed, window, steps, return_std)
        return (path, std) if return_std else path

    @property
    def state_(self) -> State:
        """A copy of the state that the pure functions take, in NumPy arrays."""
        return engine.unpack(self._learnt())

    @property
    def feature_names_in_(self) -> np.ndarray:
        if self._inputs()[0] is None:
            raise AttributeError("The inputs have no names.")
        return np.fromiter(self._names or (), object)

    @property
    def n_prototypes_(self) -> np.ndarray:
        """For each network of the bank."""
        return np.array(self.state_.banks[0].voters.fields.size)

    def prototypes(self, network: int = 0) -> np.ndarray:
        """The positions of one network's prototypes, a row each."""
        voters = self.state_.banks[0].voters
        origin = np.asarray(voters.origin)[network] if hasattr(voters, "origin") else 0
        return np.asarray(voters.fields.position)[network].T[: self.n_prototypes_[network]] + origin

    def save(self, path: PathLike, notes: dict[str, Any] | None = None) -> None:
        """Write everything needed to go on. `notes`, which must suit JSON, come back as `notes_`."""
        arrays = engine.to_arrays(self.state_)
        names = self._names and [name.item() if isinstance(name, np.generic) else name for name in self._names]
        if not all(isinstance(name, str | int | float) for name in names or ()):
            raise NsimError("Only inputs named by text or numbers can be saved. Rename them.")
        header = {
            "inputs": self.n_features_in_,
            "names": names,
            "rows": self.n_rows_,
            "skipped": self.n_skipped_,
        }
        notes = getattr(self, "notes_", {}) if notes is None else notes
        archive.write(path, KIND, FORMAT, header | {"params": self._begun_with, "notes": notes}, arrays)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        with archive.reading(path, KIND, FORMAT) as (header, arrays):
            params = header["params"]
            settings = params["settings"]
            if params["rule"] == "prototypes":
                settings = PaperSettings(*settings)
            else:
                settings = tuple(Settings(*each) for each in settings)
            model = cls(**params | {"settings": settings})
            shapes = engine.layout(header["inputs"], **model._layout())
            model._packed = engine.pack(engine.from_arrays(arrays, shapes))
            model._begin(header["inputs"], header["names"])
            model.n_rows_, model.n_skipped_ = int(header["rows"]), int(header["skipped"])
            model.notes_ = dict(header["notes"])
        return model

    def __getstate__(self) -> dict[str, Any]:
        # JAX would unpickle its own arrays in single precision.
        return vars(self) | {"_packed": self._packed and self.state_}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        self._packed = attributes["_packed"] and engine.pack(attributes["_packed"])

    def _learnt(self) -> engine.Packed:
        if self._packed is None:
            raise conventions.not_fitted()
        return self._packed

    def _inputs(self) -> tuple[rows.Names, int | None]:
        return (self._names, self.n_features_in_) if self._packed else (None, None)

    def _layout(self) -> dict[str, Any]:
        check_choice("degree", self.degree, DEGREES)
        check_count("capacity", self.capacity, 1, MAX_CAPACITY)
        check_count("delay", self.delay, 0, MAX_DELAY)
        settings = resolved(self.settings, self.rule, self.degree)
        return {
            "settings": settings,
            "degree": self.degree,
            "capacity": int(self.capacity),
            "delay": int(self.delay),
        }

    def _begin(self, inputs: int, names: rows.Names) -> None:
        self.n_features_in_, self._names, self.n_rows_, self.n_skipped_ = inputs, names, 0, 0
        self._begun_with = self._layout() | {"rule": self.rule}  # `set_params` takes effect at the next `fit`

    def _learn(self, X: np.ndarray, y: np.ndarray, names: rows.Names) -> Prediction:
        if self._packed is None:
            if X.shape[1] > MAX_INPUTS:
                raise NsimError(f"X has {X.shape[1]:,} inputs and the limit is {MAX_INPUTS}. Select fewer.")
            self._packed = engine.start(X.shape[1], **self._layout())
            self._begin(X.shape[1], names)
        self._packed, prediction = engine.learn(self._packed, X, y)
        self.n_rows_ += len(y)
        self.n_skipped_ += int(np.sum(~(is_known(X).all(axis=1) & is_known(y))))
        return prediction


def _reported(prediction: Prediction, with_std: bool) -> Any:
    return (prediction.value, prediction.std) if with_std else prediction.value
