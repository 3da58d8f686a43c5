"""What the cells of a table mean: column names, numbers and codes."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import datetime
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from nsim_jax.errors import NsimError, first_few

_EMPTY = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "<na>"})
_WORDS = {"true": 1.0, "false": 0.0, "∞": np.inf}
# By decimal mark: numbers whose thousands may be set off by the other mark, spaces or apostrophes.
_SPELLINGS = {
    mark: re.compile(rf"[+-]?([1-9]\d{{0,2}}([{other} '\u2019]\d{{3}})+|\d*)([{mark}]\d*)?([eE][+-]?\d+)?")
    for mark, other in (".,", ",.")
}


@lru_cache(maxsize=1024)
def name_key(name: str) -> str:
    """`Origin Size` and `origin_size` are one name."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name)).casefold()


class Header:
    """A table's column names, found in any letter case."""

    def __init__(self, table: pd.DataFrame, source: str) -> None:
        self.names: list[Any] = table.columns.tolist()
        self.source = source
        self._by_key: dict[str, list[Any]] = {}
        for name in self.names:
            self._by_key.setdefault(name_key(str(name)), []).append(name)

    def find(self, *names: str | None) -> Any:
        """The table's own spelling of the first of `names` that it has, or None."""
        for name in names:
            if name is not None and (found := self._by_key.get(name_key(str(name)))):
                if len(found) > 1 and len(found := [own for own in found if own == name]) != 1:
                    raise NsimError(f"{self.source} has more than one column named {name!r}. Rename one.")
                return found[0]
        return None

    def require(self, name: str, remedy: str = "") -> Any:
        if (found := self.find(name)) is None:
            listed = first_few(self.names, shown=20)
            raise NsimError(f"{self.source} has no column {name!r}; it has {listed}. {remedy}".strip())
        return found


def _readings(text: str) -> dict[str, float]:
    """The value of a cell under each decimal mark that can read it."""
    text = unicodedata.normalize("NFKC", text).strip().replace("\u2212", "-")
    if (word := text.lower()) in _EMPTY or word in _WORDS:
        return dict.fromkeys(".,", _WORDS.get(word, np.nan))
    if word.lstrip("+-") in ("inf", "infinity"):
        return dict.fromkeys(".,", -np.inf if word[0] == "-" else np.inf)
    found = {}
    for mark, other in (".,", ",."):
        if _SPELLINGS[mark].fullmatch(text) and re.match(r"[+-]?[.,]?\d", text):
            found[mark] = float(re.sub(f"[{other} '\u2019]", "", text).replace(mark, "."))
    return found


def is_number(text: str) -> bool:
    return any(np.isfinite(value) for value in _readings(text).values())


def is_word(text: str) -> bool:
    """Neither a number nor a way to write an empty cell."""
    return not _readings(text)


def decimal_marks(texts: Iterable[str]) -> set[str]:
    """The marks that some cell proves: 12,5 proves the comma, but 1,234 proves nothing."""
    readings = (_readings(text) for text in texts if "." in text or "," in text)
    return {mark for found in readings if len(found) == 1 for mark in found}


def numbers(table: pd.DataFrame, column: Any, source: str, *, copy: bool = True) -> np.ndarray:
    """A column as float64, NaN where a cell is empty. Text gets a message with its row."""
    series = table[column]
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "fiub":
        return series.values.astype(float, copy=copy)
    if series.dtype.kind in "fiub":
        return series.to_numpy(float, copy=True, na_value=np.nan)

    codes, distinct = series.factorize()
    cells = distinct.tolist()
    mark = table.attrs.get("decimal")
    if mark == ".":
        try:
            plain = [np.nan if cell == "NA" else float(cell) for cell in cells]
            return np.array([*plain, np.nan])[codes]
        except (TypeError, ValueError):
            pass
    if mark is None:
        marks = decimal_marks(cell for cell in cells if isinstance(cell, str))
        mark = min(marks, key=".,".index) if marks else None

    values = np.full(len(cells) + 1, np.nan)
    for code, cell in enumerate(cells):
        if not isinstance(cell, str) and hasattr(cell, "__float__"):
            values[code] = float(cell)
            continue
        found = _readings(str(cell))
        # With no other evidence, a point in a frame is a decimal point.
        chosen = mark or ("." if "," not in str(cell) and "decimal" not in table.attrs else None)
        candidates = [value for own, value in found.items() if chosen in (own, None)]
        if candidates and not abs(candidates[0] - candidates[-1]) > 0:
            values[code] = candidates[0]
            continue
        where = f"{source}, row {table.index[np.argmax(codes == code)]}, column {column}"
        if found:
            raise NsimError(
                f"{where}: the decimal mark of {cell!r} is in doubt. "
                "Write the numbers without thousands marks and all alike, or give --decimal."
            )
        raise NsimError(f"{where}: {str(cell)[:60]!r} is not a number. Correct it, or empty the cell if it is unknown.")
    return values[codes]


def holds_text(series: pd.Series) -> bool:
    """Whether a column is one of categories, and not one of numbers with a slip in it."""
    if series.dtype.kind in "fiub":
        return False
    counts = series.value_counts()
    words = numeric = 0
    for cell, count in zip(counts.index.tolist(), counts.tolist(), strict=True):
        words += count * is_word(str(cell))
        numeric += count * is_number(str(cell))
    return words > numeric


def label(value: Any) -> str:
    """A zone, period or category as text: 7.0 is `7`, and an empty cell is ``."""
    if isinstance(value, str):
        text = value.strip().strip("\0")
        return text if text.isascii() else unicodedata.normalize("NFC", text)
    if value is None or value is pd.NA or value != value:
        return ""
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    return label(value.decode(errors="replace")) if isinstance(value, bytes) else str(value)


def labels(values: Iterable[Any]) -> list[str]:
    texts = [value if type(value) is str and value.isalnum() and value.isascii() else label(value) for value in values]
    # Whole numbers that passed through a float column on their way to the file.
    if all(not text or (text.endswith(".0") and text[:-2].isdigit()) for text in texts):
        return [text[:-2] for text in texts]
    return texts


def loose(code: str) -> str:
    """What is left of a code after the slips of typing and of spreadsheets."""
    text = code.lower() if code.isascii() else unicodedata.normalize("NFKC", code).casefold()
    return text.removesuffix(".0").rstrip(".").lstrip("0")


def lacking_codes(source: str, codes: list[str], missing: list[str], of: str, remedy: str) -> NsimError:
    if near := {loose(code): code for code in codes}.get(loose(missing[0])):
        remedy = f"It has {near!r} for {missing[0]!r}: spell the codes alike, as text, in both."
    return NsimError(f"{source} lacks {len(missing):,} of the {of}: {first_few(missing)}. {remedy}")


def check_spelled_alike(source: str, codes: Iterable[str], other: str, known: Iterable[str]) -> None:
    """Refuse a new code that is a vanished one in another spelling, as when a spreadsheet drops leading zeros."""
    codes, known = set(codes), set(known)
    gone = {loose(code): code for code in known - codes}
    for code in sorted(codes - known):
        if (near := gone.get(loose(code))) is not None:
            raise NsimError(f"{source} has {code!r} where {other} has {near!r}. Spell the codes alike, as text.")


def natural(text: str) -> tuple[list[Any], str]:
    """A sort key that puts `week 9` before `week 10`."""
    return [int(part) if odd % 2 else part for odd, part in enumerate(re.split(r"(\d+)", text))], text


def encode(series: pd.Series, key: Any = None) -> tuple[np.ndarray, list[str]]:
    """Each row's position among the column's sorted labels. Empty cells have the label ``, which is first."""
    codes, distinct = _factorize(series)
    texts = labels(distinct)
    ordered = sorted(set(texts), key=key)
    if ordered == texts:
        return codes.astype(np.intp, copy=False), ordered
    position = {text: place for place, text in enumerate(ordered)}
    return np.array([position[text] for text in texts], dtype=np.intp).take(codes), ordered


def _factorize(series: pd.Series) -> tuple[np.ndarray, list[Any]]:
    """Like `pd.factorize`, by the quickest way for each kind of column: this is most of a read's time."""
    array = series.array
    if isinstance(array, pd.Categorical):
        codes = array.codes + np.intp(1)
        distinct = [None, *array.categories.tolist()]
        used = np.zeros(len(distinct), bool)
        used[codes] = True
        return (np.cumsum(used) - 1).take(codes), [distinct[code] for code in np.flatnonzero(used)]
    if isinstance(array, pd.arrays.ArrowExtensionArray) and isinstance(series.dtype, pd.StringDtype):
        encoded = array.__arrow_array__().dictionary_encode(null_encoding="encode")
        encoded = encoded.chunk(0) if encoded.num_chunks == 1 else encoded.combine_chunks()
        return encoded.indices.to_numpy(), encoded.dictionary.to_pylist()
    values = np.asarray(array) if isinstance(array, pd.arrays.NumpyExtensionArray) else array
    if values.dtype == object and len(values) > 4096:
        # Rows mostly share their string objects, and addresses hash several times faster than text.
        addresses = np.frombuffer(values.tobytes(), np.intp)
        if len(pd.unique(addresses[:4096])) < 4000:
            codes, distinct_addresses = pd.factorize(addresses, size_hint=1024)
            row = np.empty(len(distinct_addresses), np.intp)
            row[codes] = np.arange(len(codes))
            if len(row) < len(codes) // 8:
                return codes, values[row].tolist()
    codes, uniques = pd.factorize(values, size_hint=min(len(values), 1024))
    distinct = list(uniques) if uniques.dtype.kind in "mM" else uniques.tolist()
    if codes.min(initial=0) < 0:
        return codes + 1, [None, *distinct]
    return codes, distinct
