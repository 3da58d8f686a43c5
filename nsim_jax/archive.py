"""The container of everything nsim_jax saves: a zip of one JSON header and plain NumPy arrays."""

import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from nsim_jax.errors import NsimError
from nsim_jax.files import PathLike, replacing

_HEADER = "header.json"
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, LookupError, RuntimeError, TypeError, ValueError)


def write(path: PathLike, kind: str, version: int, header: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
    with replacing(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_HEADER), json.dumps({"kind": kind, "version": version, **header}))
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, np.asarray(array), allow_pickle=False)


@contextmanager
def reading(path: PathLike, kind: str, version: int) -> Iterator[tuple[dict[str, Any], dict[str, np.ndarray]]]:
    """Yield the header and arrays. A missing or misshapen entry met in the block counts as damage."""
    try:
        with zipfile.ZipFile(Path(path).expanduser()) as archive:
            header = json.loads(archive.read(_HEADER))
            if header["kind"] != kind:
                raise NsimError(f"{path} holds a saved {header['kind']}, not a {kind}.")
            if header["version"] > version:
                raise NsimError(
                    f"{path} was saved by a newer nsim_jax (format {header['version']}; this release "
                    f"reads up to {version}). Upgrade nsim_jax to open it."
                )
            arrays = {
                name.removesuffix(".npy"): np.load(archive.open(name), allow_pickle=False)
                for name in archive.namelist()
                if name != _HEADER
            }
        yield header, arrays
    except NsimError:
        raise
    except OSError as error:
        raise NsimError(f"Cannot read {path}: {error.strerror or error}.") from error
    except _DAMAGE as error:
        raise NsimError(
            f"{path} is not a saved {kind}, or is damaged ({error}). Name a file that nsim_jax saved, or save it again."
        ) from error
