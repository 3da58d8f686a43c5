"""Importing an optional library, with a message that names the extra."""

from importlib import import_module
from typing import Any

from nsim_jax.errors import NsimError

_EXTRAS = {"pyarrow": ("parquet", "Parquet"), "h5py": ("omx", "OMX"), "shapely": ("geo", "GeoJSON")}


def optional(module: str) -> Any:
    extra, files = _EXTRAS[module.partition(".")[0]]
    try:
        return import_module(module)
    except ImportError as error:
        raise NsimError(f"{files} files need an extra: pip install 'nsim-jax[{extra}]'.") from error
