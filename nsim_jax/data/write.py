"""Writing tables as CSV, TSV, Parquet or OMX, whole or not at all."""

import gzip
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nsim_jax.data.extras import optional
from nsim_jax.errors import NsimError
from nsim_jax.files import PathLike, replacing

SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet", ".omx")
_BLOCK_ROWS = 2**18
_ARROW_ROWS = 20_000
# A spreadsheet runs such text. An apostrophe in front keeps it text, and the reader takes that off again.
FORMULA = re.compile(r"(?!-\d+(\.\d+)?\Z)'*\s*[=+\-@]")


def check_format(path: PathLike, of_pairs: bool = True) -> None:
    """Refuse, before long work, a suffix that `write_table` would refuse."""
    name = Path(path).name.lower()
    if not name.endswith(SUFFIXES):
        raise NsimError(f"Cannot write {path}: end the name with one of {', '.join(SUFFIXES)}.")
    if name.endswith(".omx") and not of_pairs:
        raise NsimError(f"Cannot write {path}: OMX holds origins and destinations only. Write CSV or Parquet.")
    if name.endswith((".parquet", ".omx")):
        optional("h5py" if name.endswith(".omx") else "pyarrow")


def write_table(table: pd.DataFrame | Iterable[pd.DataFrame], path: PathLike) -> None:
    """Write a DataFrame, or a stream of them with the same columns, in the format that the suffix names."""
    check_format(path)
    name = Path(path).name.lower()
    frames = [table] if isinstance(table, pd.DataFrame) else table
    with replacing(path) as temporary:
        if name.endswith(".omx"):
            from nsim_jax.data.omx import write_omx

            write_omx(frames, temporary, str(path))
        elif name.endswith(".parquet"):
            _write_parquet(frames, temporary)
        else:
            with ExitStack() as stack:
                file: Any = stack.enter_context(temporary.open("wb"))
                if name.endswith(".gz"):
                    file = stack.enter_context(gzip.GzipFile("", "wb", 1, file, mtime=0))
                file.writelines(_text(frames, "\t" if name.removesuffix(".gz").endswith(".tsv") else ","))


def _write_parquet(frames: Iterable[pd.DataFrame], path: Path) -> None:
    arrow, parquet = optional("pyarrow"), optional("pyarrow.parquet")
    with ExitStack() as stack:
        writer = None
        for frame in frames:
            block = arrow.Table.from_pandas(frame, preserve_index=False)
            if writer is None:
                # Blocks may differ in their categories, and so in the width of their codes.
                plain = [(f.name, getattr(f.type, "value_type", f.type)) for f in block.schema]
                writer = stack.enter_context(parquet.ParquetWriter(path, arrow.schema(plain)))
            writer.write_table(block.cast(writer.schema))
        if writer is None:
            parquet.write_table(arrow.table({}), path)


def _text(frames: Iterable[pd.DataFrame], separator: str) -> Iterator[bytes]:
    for count, frame in enumerate(frames):
        if count == 0:
            yield (separator.join(map(_cell, frame.columns)) + "\n").encode()
        for first in range(0, len(frame), _BLOCK_ROWS):
            columns = [_spelled(column) for _, column in frame.iloc[first : first + _BLOCK_ROWS].items()]
            if len(columns) == 1:  # An empty cell would otherwise be an empty line.
                yield "".join((cell or '""') + "\n" for cell in _python_cells(*columns[0])).encode()
            elif len(columns[0][0]) >= _ARROW_ROWS and find_spec("pyarrow"):
                yield _arrow_lines(columns, separator)
            else:
                rows = zip(*(_python_cells(*column) for column in columns), strict=True)
                yield ("\n".join(map(separator.join, rows)) + "\n").encode()


def _cell(value: object) -> str:
    text = str(value)
    if isinstance(value, str) and FORMULA.match(text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if re.search(r'[",;\t\r\n]', text) else text


def _spelled(column: pd.Series) -> tuple[np.ndarray, list[str] | None]:
    """Numbers, or positions in a list of labels that are ready to write."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "fiu":
        return column.to_numpy(), None
    codes, labels = column.factorize()
    return np.where(codes < 0, len(labels), codes), [*map(_cell, labels), ""]


def _python_cells(values: np.ndarray, labels: list[str] | None) -> list[str]:
    if labels is not None:
        return np.array(labels, dtype=object)[values].tolist()
    cells = list(map(repr, values.tolist()))
    for row in np.flatnonzero(np.isnan(values)):
        cells[row] = ""
    return cells


def _arrow_lines(columns: list[tuple[np.ndarray, list[str] | None]], separator: str) -> bytes:
    """The same numbers as Python would write, several times faster."""
    import pyarrow as arrow
    import pyarrow.compute as compute

    cells = [
        arrow.array(labels).take(values)
        if labels is not None
        else arrow.array(values.astype(float) if values.dtype.kind == "f" else values, from_pandas=True)
        for values, labels in columns
    ]
    texts = [cell.cast(arrow.string()) for cell in cells]
    lines = compute.binary_join_element_wise(*texts, separator, null_handling="replace")
    block = compute.binary_join(arrow.ListArray.from_arrays([0, len(lines)], lines), "\n")
    return block[0].as_buffer().to_pybytes() + b"\n"
