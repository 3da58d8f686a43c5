"""The keywords of `read_flows`, checked."""

import re
from dataclasses import dataclass
from numbers import Real
from typing import Any

from nsim_jax.errors import NsimError, check_choice, check_switch


@dataclass
class Request:
    origin: str | None
    destination: str | None
    flow: str | None
    cost: str | None
    size: str | None
    origin_size: str | None
    covariates: Any
    period: str | None
    zone: str | None
    coordinates: Any
    absent: str | None
    intrazonal: str | None
    max_cost: float | None
    same_zones: bool | None
    rows: str | None
    mapping: str | None
    decimal: str | None
    encoding: str | None
    like: dict[str, Any]

    def __post_init__(self) -> None:
        for option, choices in (
            ("absent", ("zero", "unknown")),
            ("intrazonal", ("auto", "exclude", "model")),
            ("rows", ("origins", "destinations")),
        ):
            if getattr(self, option) is not None:
                check_choice(option, getattr(self, option), choices)
        for option in ("origin", "destination", "flow", "cost", "size", "origin_size", "period", "zone"):
            if not isinstance(getattr(self, option), str | None):
                raise NsimError(f"{option} must be a column's name. Give arrays as zones= or costs=.")
        if self.same_zones is not None:
            check_switch("same_zones", self.same_zones)
        if self.max_cost is not None:
            if not isinstance(self.max_cost, Real) or not float(self.max_cost) > 0:
                raise NsimError(f"max_cost is {self.max_cost!r}; it must be a number above zero.")
            self.max_cost = float(self.max_cost) if self.max_cost < float("inf") else None
        self.covariates = tuple(dict.fromkeys(map(_tidy, self.covariates)))
        if isinstance(self.coordinates, str):
            self.coordinates = [name.strip() for name in self.coordinates.split(",")]
        if self.coordinates is not None and len(self.coordinates) != 2:
            raise NsimError("coordinates must name two columns, as in lon,lat.")

    @property
    def zeros_within(self) -> bool:
        """Whether zeros were asked for outright, here or in the earlier table, and so within zones too."""
        return self.absent == "zero" or (self.absent is None and self.like.get("absent_within", False))

    def names(self, role: str, *usual: str) -> tuple[str, ...]:
        """The names to look for: the user's alone, or else an earlier table's and the usual ones."""
        if (given := getattr(self, role)) is not None:
            return (given,)
        return (self.like[role], *usual) if self.like.get(role) else usual


def split_term(term: str) -> tuple[str, str]:
    """`log(name)` is `("log", "name")`, and `name` is `("", "name")`."""
    match = re.fullmatch(r"\s*(log|C)\s*\((.+)\)\s*", term)
    return (match[1], match[2].strip()) if match else ("", term.strip())


def _tidy(term: str) -> str:
    function, name = split_term(term)
    return f"{function}({name})" if function else name
