"""Arrays, frames and dicts as float64 rows. Some messages are worded as scikit-learn's checks expect."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from nsim_jax.errors import NsimError, first_few

Names = list[Hashable] | None


def floats(values: Any, what: str) -> np.ndarray:
    if hasattr(values, "toarray"):
        raise NsimError(f"{what} is sparse. Give a dense array, as from {what}.toarray().")
    array = np.asarray(values)
    if array.dtype.kind in "cmM":
        raise NsimError(f"Complex data not supported, nor dates: {what} must hold real numbers.")
    try:
        if array.dtype == object and hasattr(values, "isna"):
            array = np.where(np.asarray(values.isna()), np.nan, array)
        array = array.astype(float, copy=False)
    except ValueError as error:
        raise NsimError(f"{what} must hold numbers only ({error}). Encode or drop the other columns.") from error
    return np.where(np.ma.getmaskarray(values), np.nan, array) if np.ma.isMaskedArray(values) else array


def _check_names(found: Sequence[Hashable], names: Sequence[Hashable], may_lack: bool) -> None:
    known, present = set(names), set(found)
    if unknown := [name for name in found if name not in known]:
        problem = f"The inputs {first_few(unknown)} are new"
    elif not may_lack and (lacking := [name for name in names if name not in present]):
        problem = f"The inputs {first_few(lacking)} are missing"
    else:
        return
    raise NsimError(f"{problem}: this learner's are {first_few(names, shown=20)}. Start another for other inputs.")


def matrix(X: Any, names: Names, inputs: int | None) -> tuple[np.ndarray, Names]:
    """Rows in the learner's order of inputs, and the names that X itself gives them."""
    own = list(X.columns) if hasattr(X, "columns") else None
    array = floats(X, "X")
    if array.ndim != 2:
        raise NsimError(
            f"X has shape {array.shape}, but needs rows and columns. Reshape your data with X.reshape(-1, 1) "
            "if it has one input, or X.reshape(1, -1) if it is one row."
        )
    if not array.shape[1]:
        raise NsimError(f"X has 0 feature(s) (shape={array.shape}) while a minimum of 1 is required.")
    if own is not None and len(set(own)) < len(own):
        raise NsimError("X has two columns of the same name. Rename one.")
    if own is not None and names is not None and own != names:
        _check_names(own, names, may_lack=False)
        array = array[:, [own.index(name) for name in names]]
    if inputs is not None and array.shape[1] != inputs:
        raise NsimError(f"X has {array.shape[1]} features, but ICERegressor is expecting {inputs} features as input.")
    return array, own


def single(x: Any, names: Names, inputs: int | None) -> tuple[np.ndarray, Names]:
    """One row from a dict, a Series or a sequence. A key that a dict lacks is a missing value."""
    if not (isinstance(x, Mapping) or hasattr(x, "to_dict")):
        return matrix(np.atleast_1d(x)[None], names, inputs)
    x = dict(x)
    if names is None:
        names = list(x)
    else:
        _check_names(list(x), names, may_lack=True)
    return matrix([[x.get(name) for name in names]], None, inputs)[0], names


def targets(y: Any, rows: int) -> np.ndarray:
    if y is None:
        raise NsimError("ICERegressor requires y to be passed, but the target y is None.")
    array = floats(y, "y")
    if array.shape not in ((rows,), (rows, 1)):
        raise NsimError(f"y has shape {array.shape}, but X has {rows} rows. Give one target for each row.")
    return array.reshape(rows)


def series(values: Any) -> np.ndarray:
    array = floats(values, "The series")
    if array.ndim != 1:
        raise NsimError(f"The series has shape {array.shape}. Give one value for each time.")
    return array
