"""A fitted model: all that prediction needs."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from nsim_jax.core.arrays import Leaf
from nsim_jax.core.attraction import Attraction, Fischer, LogLinear, Network
from nsim_jax.models.terms import Term

MODELS = ("neural", "gravity", "radiation", "paper")


class Weights(NamedTuple):
    """One estimate, or with a leading axis the bootstrap replicates."""

    attraction: Leaf
    origin_effect: Leaf
    """Shrunken log effects by `Model.origins`, then a zero for new zones; `destination_effect` likewise."""
    destination_effect: Leaf

    @classmethod
    def without_effects(cls, attraction: np.ndarray) -> "Weights":
        zero = np.zeros((*attraction.shape[:-1], 1))
        return cls(attraction, zero, zero)


class PairEffects(NamedTuple):
    """Log effects of single pairs, by position in `zones`."""

    zones: list[str]
    origin: np.ndarray
    destination: np.ndarray
    effect: np.ndarray


@dataclass(frozen=True, eq=False)
class Model:
    kind: str
    constraint: str
    terms: tuple[Term, ...]
    weights: Weights
    width: int = 0
    """How many terms feed the neural model's units."""
    censored_below: int = 0
    origins: list[str] = field(default_factory=list)
    destinations: list[str] = field(default_factory=list)
    pair_effects: PairEffects | None = None
    replicates: Weights | None = None

    @property
    def is_network(self) -> bool:
        return self.kind in ("neural", "paper")

    @property
    def attraction(self) -> Attraction:
        return Network(self.width) if self.kind == "neural" else Fischer() if self.kind == "paper" else LogLinear()

    def check(self) -> None:
        """Raise ValueError where the parts do not fit together: JAX would clamp a wrong index in silence."""
        for weights in filter(None, (self.weights, self.replicates)):
            count, origins, destinations = (part.shape[-1] for part in weights)
            spare = count - len(self.terms)
            fits = {"neural": spare >= 0 and spare % (self.width + 2) == 0, "paper": count % 3 == 0}
            if not fits.get(self.kind, spare == 0) or (origins, destinations) != (
                len(self.origins) + 1,
                len(self.destinations) + 1,
            ):
                raise ValueError("its weights do not match its terms and zones")


class Estimate(NamedTuple):
    """What an estimator returns."""

    model: Model
    notes: list[str]
    coefficients: dict[str, float]
    """Empty for a model whose weights have no names."""
    covariance: np.ndarray | None = None
    statuses: tuple[str, ...] = ()
    """Of each replicate asked for. The model holds those that converged."""
    status: str = "converged"
