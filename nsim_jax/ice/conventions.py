"""What scikit-learn and river ask of a regressor, without depending on either."""

import inspect
import sys
import warnings
from typing import Any, Self

import numpy as np

from nsim_jax.errors import NsimError, check_choice
from nsim_jax.ice import rows


def not_fitted() -> Exception:
    """An NsimError that is also an AttributeError: scikit-learn's NotFittedError, where that is in use."""
    theirs = getattr(sys.modules.get("sklearn.exceptions"), "NotFittedError", AttributeError)
    kind = type("NotFittedError", (NsimError, theirs), {})
    return kind("This ICERegressor has learnt nothing yet. Call fit or learn_many first.")


def warn_of_column(y: Any) -> None:
    theirs = sys.modules.get("sklearn.exceptions")
    if theirs and np.asarray(y).ndim == 2:
        message = "A column-vector y was passed when a 1d array was expected. It is read as one."
        warnings.warn(message, theirs.DataConversionWarning, stacklevel=3)


class Regressor:
    _supervised = True  # read by river

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        if river := sys.modules.get("river.base"):  # Its metrics and evaluators accept only its own kind.
            river.Regressor.register(cls)
        return super().__new__(cls)

    def predict(self, X: Any) -> Any:
        raise NotImplementedError

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in list(inspect.signature(type(self).__init__).parameters)[1:]}

    def set_params(self, **params: Any) -> Self:
        for name, value in params.items():
            check_choice("The parameter", name, self.get_params())
            setattr(self, name, value)
        return self

    def clone(self, new_params: dict[str, Any] | None = None) -> Self:
        """A learner with the same parameters that has learnt nothing."""
        return type(self)(**self.get_params() | (new_params or {}))

    def score(self, X: Any, y: Any) -> float:
        """R squared, over the rows without a missing value."""
        predicted = self.predict(X)
        y = rows.targets(y, len(predicted))
        known = np.isfinite(y - predicted)
        mse, variance = np.mean((y - predicted)[known] ** 2), np.var(y[known])
        return float(1 - mse / variance if variance else mse == 0)

    def __repr__(self) -> str:
        defaults = type(self)().get_params()
        changed = (f"{name}={own!r}" for name, own in self.get_params().items() if repr(own) != repr(defaults[name]))
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, RegressorTags, Tags, TargetTags

        return Tags(
            estimator_type="regressor",
            target_tags=TargetTags(required=True),
            regressor_tags=RegressorTags(),
            input_tags=InputTags(allow_nan=True),
        )
