"""Open Matrix files: HDF5 with matrices under /data and zone codes under /lookup."""

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nsim_jax.data.cells import encode, label, labels, name_key, natural
from nsim_jax.data.extras import optional
from nsim_jax.data.flows import ENDS
from nsim_jax.data.matrices import cell_table, one_system
from nsim_jax.data.write import check_format
from nsim_jax.errors import NsimError, first_few
from nsim_jax.memory import require_memory


def read_omx(path: Path, source: str, wanted: Collection[str] | None, mapping: str | None) -> pd.DataFrame:
    """One row for each cell, and a column for each wanted matrix or for the only one."""
    h5py = optional("h5py")
    with h5py.File(path, "r") as file:
        groups: list[Any] = [
            file[name] if isinstance(file.get(name), h5py.Group) else {} for name in ("data", "lookup")
        ]
        found = {name: item for name, item in groups[0].items() if getattr(item, "ndim", 0) == 2}
        lookups = {name: labels(item[:].tolist()) for name, item in groups[1].items() if item.ndim == 1}
        shapes = {matrix.shape for matrix in found.values()}
        if len(shapes) != 1:
            raise NsimError(f"{source} is not an OMX file: it needs matrices of one shape under /data.")
        keys = {name_key(name) for name in (found if wanted is None or len(found) == 1 else wanted)}
        chosen = [name for name in found if name_key(name) in keys]
        if not chosen:
            raise NsimError(
                f"{source} holds the matrices {first_few(found, shown=30)}. Name one with --flow or --cost."
            )
        origins, destinations = _zone_codes(lookups, shapes.pop(), mapping, source)
        table = cell_table(origins, destinations, {name: found[name] for name in chosen}, source)
        for name in chosen:
            if isinstance(empty := found[name].attrs.get("NA"), np.number):
                table[name] = table[name].mask(table[name] == empty)
        table.attrs["matrices"] = list(found)
        return table


def _zone_codes(
    lookups: dict[str, list[str]], shape: tuple[int, int], mapping: str | None, source: str
) -> list[list[str]]:
    if mapping is not None and mapping not in lookups:
        raise NsimError(f"{source} has no mapping {mapping!r}; it has {first_few(lookups) or 'none'}.")
    axes = []
    for side, length in zip(ENDS, shape, strict=True):
        fitting = {name: codes for name, codes in lookups.items() if len(set(codes)) == len(codes) == length}
        name = mapping if mapping in fitting else side if side in fitting else None
        if name is None and mapping is not None and shape[0] == shape[1]:
            raise NsimError(f"Mapping {mapping} of {source} does not give each zone a code of its own.")
        if name is None and len(set(map(tuple, fitting.values()))) > 1:
            raise NsimError(f"{source} has the mappings {first_few(fitting)}. Choose one with --mapping.")
        numbered = [str(zone + 1) for zone in range(length)]
        axes.append(fitting[name] if name else next(iter(fitting.values()), numbered))
    return axes


def write_omx(frames: Iterable[pd.DataFrame], path: Path, target: str) -> None:
    """A matrix for each column of numbers, and for each period. Pairs without a value are NaN."""
    h5py = optional("h5py")
    seen: dict[str, dict[str, int]] = {"origin": {}, "destination": {}, "period": {}}
    blocks = [_block(frame, seen, target) for frame in frames if len(frame)]
    if not blocks:
        raise NsimError(f"Cannot write {target}: the table has no rows.")
    square = one_system(seen["origin"], seen["destination"])
    axes = [sorted({*seen[side], *(seen[other] if square else ())}, key=natural) for side, other in (ENDS, ENDS[::-1])]
    places = [pd.Index(axis).get_indexer(list(seen[side])) for axis, side in zip(axes, ENDS, strict=True)]
    shape = (len(axes[0]), len(axes[1]))
    require_memory(9 * shape[0] * shape[1], f"Writing {target}", "Write CSV or Parquet, which list the pairs.")

    with h5py.File(path, "w") as file:
        file.attrs.update(OMX_VERSION=np.bytes_("0.2"), SHAPE=np.array(shape, np.int32))
        for name, axis in [("zone", axes[0])] if square else zip(ENDS, axes, strict=True):
            file[f"lookup/{name}"] = _mapping(axis)
        for period, code in seen["period"].items():
            for name in blocks[0][1]:
                matrix, filled, count = np.full(shape, np.nan), np.zeros(shape, bool), 0
                for keys, values in blocks:
                    rows = keys["period"] == code
                    cells = places[0][keys["origin"][rows]], places[1][keys["destination"][rows]]
                    matrix[cells], filled[cells] = values[name][rows], True
                    count += len(cells[0])
                if np.count_nonzero(filled) < count:
                    raise NsimError(f"Cannot write {target}: a pair comes twice. Write CSV or Parquet.")
                title = (f"{name}_{period}" if period else name).replace("/", "-")
                file.create_dataset(f"data/{title}", data=matrix, compression=1, shuffle=True)


def _block(
    frame: pd.DataFrame, seen: dict[str, dict[str, int]], target: str
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    check_format(target, of_pairs=set(ENDS) <= set(frame.columns))
    rest = [name for name in frame.columns if name not in ENDS]
    period = next((name for name in rest if name == "period" or frame[name].dtype.kind not in "fiub"), None)
    keys = {}
    for role, column in zip(seen, (*ENDS, period), strict=True):
        codes, texts = encode(frame[column]) if column else (np.zeros(len(frame), int), [""])
        keys[role] = np.array([seen[role].setdefault(text, len(seen[role])) for text in texts], np.int32)[codes]
    return keys, {label(name): frame[name].to_numpy(float, copy=True) for name in rest if name != period}


def _mapping(codes: Sequence[str]) -> Any:
    if all(code.isdecimal() and len(code) < 19 and str(int(code)) == code for code in codes):
        whole = np.array([int(code) for code in codes])
        return whole.astype(np.int32) if whole.max() < 2**31 else whole
    return np.array([code.encode() for code in codes])
