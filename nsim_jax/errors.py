"""The errors that nsim_jax raises on purpose. The command line prints them and exits 2."""

from collections.abc import Collection, Iterable
from itertools import islice
from numbers import Integral


class NsimError(ValueError):
    """Input or settings that cannot be used. The message names the cause and the remedy."""


class TooLargeError(NsimError):
    """The job needs more memory than this process may take."""


def first_few(names: Iterable[object], count: int | None = None, shown: int = 5) -> str:
    """`a, b, c and 7 more`, for messages. Give `count` when `names` has no length."""
    head = [str(name) for name in islice(names, shown)]
    if count is None:
        count = len(names) if isinstance(names, Collection) else len(head)
    return ", ".join(head) + (f" and {count - len(head):,} more" if count > len(head) else "")


def counted(count: int, noun: str = "pair") -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def check_switch(option: str, value: object) -> None:
    """The text "no" would count as true."""
    if value not in (True, False):
        raise NsimError(f"{option} is {value!r}; give True or False.")


def check_choice(option: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise NsimError(f"{option} is {value!r}; choose one of {', '.join(choices)}.")


def check_count(option: str, value: object, least: int, most: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise NsimError(f"{option} is {value!r}; give a whole number from {least:,} to {most:,}.")
