"""The one place where a file or a frame becomes a table."""

import csv
import lzma
import os
import zlib
from collections.abc import Collection, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nsim_jax.data.datasets import NAMES, dataset
from nsim_jax.data.extras import optional
from nsim_jax.data.geometry import read_geojson
from nsim_jax.data.omx import read_omx
from nsim_jax.data.sheets import read_delimited, read_workbook
from nsim_jax.errors import NsimError, check_choice

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_UNREAD = (".zip", ".shp", ".gpkg", ".npy", ".npz", ".pkl", ".feather", ".dta", ".rds", ".rda", ".nsim")


def source_name(source: Any, otherwise: str = "the table") -> str:
    """What to call a table in messages."""
    return os.fspath(source) if isinstance(source, str | os.PathLike) else otherwise


def read_table(
    source: Any,
    *,
    codes: Collection[str] | None = (),
    matrices: Collection[str] | None = None,
    sheet: str | None = None,
    mapping: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """A table from a file, a pandas or polars frame, a dict of columns, a matrix or a data set's name.

    A text file's or workbook's index holds its own row numbers. Take numbers from a column with `cells.numbers`.
    `codes` names the columns that stay text (None: all), and `matrices` those to load from an OMX file.
    """
    if isinstance(source, pd.DataFrame):
        return source
    if not isinstance(source, str | os.PathLike):
        return _from_memory(source)
    name, path = os.fspath(source), Path(source).expanduser()
    if not path.exists():
        if name in NAMES:
            return dataset(name)
        if (workbook := name.rpartition("#")[0]).lower().endswith(_WORKBOOKS):
            path, sheet = Path(workbook).expanduser(), name.rpartition("#")[2]
    if not path.exists():
        raise NsimError(f"{name} is neither a file nor a data set ({', '.join(NAMES)}). Check the name.")
    if decimal is not None:
        check_choice("decimal", decimal, (".", ","))
    suffix = path.suffix.lower()
    if suffix in _UNREAD:
        raise NsimError(f"Cannot read {name}: save it as CSV, Excel, Parquet, OMX or GeoJSON.")
    try:
        if suffix in _WORKBOOKS:
            table = read_workbook(path, name, codes, sheet)
            if decimal:
                table.attrs["decimal"] = decimal
            return table
        if suffix == ".omx":
            return read_omx(path, name, matrices, mapping)
        if suffix in (".geojson", ".json"):
            return read_geojson(path.read_text(encoding or "utf-8-sig"), name)
        if suffix in (".parquet", ".pq"):
            return _read_parquet(path, name)
        return read_delimited(path, name, codes, decimal, encoding)
    except UnicodeError as error:
        raise NsimError(
            f"{name} is not {encoding or 'UTF-8'} text. Save it as UTF-8, or name its encoding, as in "
            "--encoding cp1252 or --encoding utf-16."
        ) from error
    except (OSError, EOFError, LookupError, csv.Error, zlib.error, lzma.LZMAError) as error:
        raise NsimError(f"Cannot read {name}: {getattr(error, 'strerror', None) or error}.") from error


def _read_parquet(path: Path, name: str) -> pd.DataFrame:
    arrow = optional("pyarrow")
    try:
        return optional("pyarrow.parquet").read_table(path).to_pandas()
    except arrow.ArrowException as error:
        raise NsimError(f"Cannot read {name} as Parquet: {error}") from error


def _from_memory(source: Any) -> pd.DataFrame:
    if isinstance(source, pd.Series):
        return source.to_frame("flow" if source.name is None else source.name)
    if type(source).__module__.startswith("polars"):
        source = source.lazy().collect()
        if not find_spec("pyarrow"):
            return pd.DataFrame({name: source[name].to_numpy() for name in source.columns})
    if hasattr(source, "to_pandas"):
        return source.to_pandas()
    try:
        if isinstance(source, Mapping):
            return pd.DataFrame(source)
        if np.ndim(source) == 2:
            return pd.DataFrame(source if np.ma.isMaskedArray(source) else np.asarray(source), copy=False)
    except ValueError as error:
        raise NsimError(f"Cannot make a table of this {type(source).__name__}: {error}.") from error
    raise NsimError(
        f"Cannot read this {type(source).__name__}. Give a file name, a DataFrame or a matrix with two axes."
    )
