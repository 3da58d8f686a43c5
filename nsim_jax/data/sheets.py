"""Tables as people save them: delimited text and workbooks, with titles above and empty rows between."""

import bz2
import csv
import gzip
import io
import lzma
import re
import warnings
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nsim_jax.data.cells import decimal_marks, is_number, is_word, label, name_key
from nsim_jax.data.write import FORMULA
from nsim_jax.errors import NsimError, first_few
from nsim_jax.memory import require_memory

_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_SAMPLE_ROWS = 100
Rows = Sequence[Sequence[str]]


def read_delimited(
    path: Path, source: str, codes: Collection[str] | None, decimal: str | None, encoding: str | None
) -> pd.DataFrame:
    data = _load(path, source)
    stream = io.TextIOWrapper(io.BytesIO(data), encoding or "utf-8-sig")
    lines = [line.replace("\0", "").lstrip("\ufeff") for line in islice(stream, _SAMPLE_ROWS)]
    separator = _separator(lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    records = [([cell.strip() for cell in row], reader.line_num) for row in reader]
    rows = [row for row, _ in records]
    if rows[1:] and all(len(row) == len(rows[0]) + 1 and row[0] in rows[0] for row in rows[1:] if row):
        rows[0].insert(0, "")  # R leaves out the corner of a matrix.
    top = _header_row(rows, codes, source)
    header, body = [_unescaped(cell) for cell in rows[top]], rows[top + 1 :]
    width = max([len(header), *map(len, body)])

    text = _code_columns(header, codes, width)
    if decimal is None:
        marks = decimal_marks(cell for row in body for k, cell in enumerate(row[:30]) if k not in text)
        decimal = marks.pop() if len(marks) == 1 else None
    # Where 1.234 may be a thousand and more, the cells stay text until `numbers` has seen them all.
    in_doubt = decimal is None and separator != "," and b"." in data and (separator == ";" or b"," in data)
    # Codes with a word among them stay text unasked, which pandas does faster.
    worded = {k for row in body[:1] for k in text if k < len(row) and is_word(row[k])}
    dtype = object if in_doubt else dict.fromkeys(text - worded, object) or None
    settings = {"dtype": dtype, "decimal": decimal or ".", "skipinitialspace": b" " in data}
    table = _parse(stream, records[top][1], width, separator, settings, source)
    table = table.iloc[1:].set_axis(pd.RangeIndex(records[top][1] + 1, records[top][1] + len(table)))
    for surplus in range(len(header), width):
        if (row := table[surplus].first_valid_index()) is not None:
            raise _too_many_cells(source, row, separator)
    if b"'" in data and re.search(rb"'\s*[=+\-@]", data):
        for k in table.columns:
            if table[k].dtype.kind == "O":
                table[k] = table[k].map(_unescaped, na_action="ignore")
    table = _named(table, header, source)
    if decimal or in_doubt:
        table.attrs["decimal"] = decimal
    return table


def _load(path: Path, source: str) -> bytes:
    what, remedy = f"Reading {source}", "Keep only the rows and columns that you need."
    if path.suffix.lower() not in _OPENERS:
        require_memory(4 * path.stat().st_size, what, remedy)
        return path.read_bytes()
    blocks = []
    with _OPENERS[path.suffix.lower()](path, "rb") as file:
        while block := file.read(2**25):
            blocks.append(block)
            require_memory(3 * sum(map(len, blocks)), what, remedy)
    return b"".join(blocks)


def _parse(
    stream: io.TextIOBase, skip: int, width: int, separator: str, settings: dict[str, Any], source: str
) -> pd.DataFrame:
    """The lines after the first `skip`, under an empty row that makes the parser refuse any wider one."""

    def parse(in_blocks: bool) -> pd.DataFrame:
        stream.seek(0)
        for _ in range(skip):
            stream.readline()
        return pd.read_csv(
            _Prefixed(separator.join(['""'] * width) + "\n", stream),
            sep=separator,
            header=None,
            keep_default_na=False,
            na_values=[""],
            skip_blank_lines=False,
            low_memory=in_blocks,
            **settings,
        )

    try:
        with warnings.catch_warnings(action="error", category=pd.errors.DtypeWarning):
            try:
                return parse(in_blocks=True)
            except pd.errors.DtypeWarning:  # A column looked like numbers in some blocks only.
                return parse(in_blocks=False)
    except pd.errors.ParserError as error:
        if long := re.search(r"fields in line (\d+)", str(error)):
            raise _too_many_cells(source, int(long[1]) + skip - 1, separator) from error
        raise NsimError(f"Cannot read {source}: a quote opens and is never closed. Close it.") from error


def _too_many_cells(source: str, row: int, separator: str) -> NsimError:
    return NsimError(
        f"{source}, row {row}, has more cells than the header has names. "
        f"Put quotes around any value with {separator!r} in it."
    )


class _Prefixed(io.TextIOBase):
    def __init__(self, first: str, rest: io.TextIOBase) -> None:
        self.first, self.rest = first, rest

    def read(self, size: int | None = -1) -> str:
        first, self.first = self.first, ""
        return first + self.rest.read(size)


def read_workbook(path: Path, source: str, codes: Collection[str] | None, sheet: str | None) -> pd.DataFrame:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as book:
            names = book.sheet_names
            wanted = [name for name in names if sheet is None or name_key(name) == name_key(sheet)]
            sheets = {
                name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
                for name in wanted
            }
    except CalamineError as error:
        raise NsimError(f"Cannot read {source} as a workbook: {error}. Save it again.") from error
    if not sheets:
        raise NsimError(f"{source} has no sheet {sheet!r}; it has {first_few(names, shown=20)}.")
    samples = {name: [[label(cell) for cell in row] for row in cells[:_SAMPLE_ROWS]] for name, cells in sheets.items()}
    # A sheet of notes has one column.
    tables = [name for name in wanted if any(sum(map(bool, row)) > 1 for row in samples[name])]
    tables = [name for name in tables if _row_naming(samples[name], codes) is not None] or tables
    if len(tables) > 1:
        raise NsimError(
            f"{source} has several sheets: {first_few(tables, shown=20)}. Name one, as in '{source}#{tables[0]}'."
        )
    name = (tables or wanted)[0]
    top = _header_row(samples[name], codes, source)
    body = [[None if cell == "" else cell for cell in row] for row in sheets[name][top + 1 :]]
    header = samples[name][top]
    table = pd.DataFrame(body, index=pd.RangeIndex(top + 2, top + 2 + len(body)), columns=range(len(header)))
    # Cells left of a table that does not start in column A.
    left = next(k for k in table.columns if header[k] or table[k].notna().any())
    text = _code_columns(header[left:], codes or (), len(header))
    cells = (row[left:] for row in body[:_SAMPLE_ROWS])
    marks = decimal_marks(c for row in cells for k, c in enumerate(row) if isinstance(c, str) and k not in text)
    table = _named(table.iloc[:, left:], header[left:], source)
    table.attrs["decimal"] = marks.pop() if len(marks) == 1 else None
    return table


def _unescaped(cell: Any) -> Any:
    return cell[1:] if isinstance(cell, str) and cell[:1] == "'" and FORMULA.match(cell) else cell


def _separator(lines: list[str]) -> str:
    """The one that splits the most lines into the same number of cells."""

    def agreement(separator: str) -> int:
        rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        width, count = max(Counter(map(len, filter(None, rows))).items(), key=lambda n: n[::-1], default=(0, 0))
        return count if width > 1 else 0

    best = max("\t;|,", key=agreement)
    if agreement(best):
        return best
    # Under a long title a short table is outvoted; its last line still shows the separator.
    last = next((line for line in reversed(lines) if line.strip()), "")
    return next((mark for mark in "\t;|," if mark in last), " " if agreement(" ") else ",")


def _row_naming(rows: Rows, codes: Collection[str] | None) -> int | None:
    keys = {name_key(name) for name in codes or ()}
    return next((k for k, row in enumerate(rows) if len(keys & set(map(name_key, row[:100]))) >= 2), None)


def _header_row(rows: Rows, codes: Collection[str] | None, source: str) -> int:
    """The first row that names the code columns, or else the first with a name above each column of data."""
    if (named := _row_naming(rows, codes)) is not None:
        return named
    filled = [{k for k, cell in enumerate(row) if cell} for row in rows]
    lower = [cells for cells in filled if cells]
    if not lower:
        raise NsimError(f"{source} is empty.")
    lower = lower[len(lower) // 2 :]
    counts = Counter(k for cells in lower for k in cells)
    used = sorted(k for k, count in counts.items() if 2 * count >= len(lower)) or sorted(counts)
    needed = set(used[1:] or used)  # The first column may be an index, with no name.
    top = next((k for k, cells in enumerate(filled) if needed <= cells), None)
    if top is None or any(map(is_number, rows[top][used[0] + 1 :])):
        # A header may leave a column nameless, and then the row found is one of data.
        above = [k for k, cells in enumerate(filled[:top]) if top is None or 2 * len(cells) > len(used) + 1]
        top = max(above, key=lambda k: len(filled[k]), default=top or 0)
    if rows[top][0] and all(is_number(cell) for cell in rows[top] if cell):
        raise NsimError(f"{source} has no header: row {top + 1} holds only numbers. Add a row of names.")
    return top


def _code_columns(header: Sequence[str], codes: Collection[str] | None, width: int) -> set[int]:
    if codes is None:
        return set(range(width))
    keys = {name_key(name) for name in codes}
    found = {k for k, name in enumerate(header) if name_key(name) in keys}
    return found if not keys or len(found) > 1 else found | {0}  # The first column of a matrix.


def _named(table: pd.DataFrame, header: Sequence[str], source: str) -> pd.DataFrame:
    """Name the columns, and drop the rows and nameless columns that are empty."""
    if repeated := [name for name, count in Counter(filter(None, header)).items() if count > 1]:
        raise NsimError(
            f"{source} has several columns named {first_few(map(repr, repeated))}, so it lacks a header "
            "or is laid out as a report. Save a plain table with one row of distinct column names."
        )
    kept = [k for k, name in enumerate(header) if name or table.iloc[:, k].notna().any()]
    table = table.iloc[:, kept] if len(kept) < table.shape[1] else table
    if len(kept) and (suspects := np.flatnonzero(table.iloc[:, -1].isna().to_numpy())).size:
        empty = suspects[table.iloc[suspects].isna().all(axis=1).to_numpy()]
        table = table.drop(index=table.index[empty])
    return table.set_axis([header[k] or f"Unnamed: {k}" for k in kept], axis=1)
