"""The choices that define a fit."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Real

import numpy as np

from nsim_jax.errors import NsimError, check_choice, check_count, check_switch
from nsim_jax.models.cells import CONSTRAINED
from nsim_jax.models.model import MODELS
from nsim_jax.models.terms import DECAYS

CLUSTERS = {
    None: (),
    "origin": ("origin",),
    "destination": ("destination",),
    "both": ("origin", "destination"),
}


@dataclass(frozen=True)
class Settings:
    """See `nsim_jax.fit` for the meanings."""

    model: str = "neural"
    constraint: str = "origin"
    decay: str = "power"
    origin_decay: bool = False
    fixed: Mapping[str, float] = field(default_factory=dict)
    cluster: str | None = None
    censored_below: int = 0
    pair_effects: bool = True
    replicates: int = 0
    seed: int = 0
    method: str = "hybrid"
    hidden: int = 4

    def __post_init__(self) -> None:
        check_choice("model", self.model, MODELS)
        check_choice("constraint", self.constraint, CONSTRAINED)
        check_choice("decay", self.decay, DECAYS)
        if self.cluster is not None:
            check_choice("cluster", self.cluster, [name for name in CLUSTERS if name])
        check_switch("origin_decay", self.origin_decay)
        check_switch("pair_effects", self.pair_effects)
        check_count("replicates", self.replicates, 0, 10_000)
        check_count("seed", self.seed, 0, 2**31 - 1)
        check_count("censored_below", self.censored_below, 0, 1000)
        check_count("hidden", self.hidden, 1, 64)
        if self.replicates == 1:
            raise NsimError("One replicate gives no interval. Ask for more; 60 is usual.")
        if self.model not in ("gravity", "radiation") and (self.fixed or self.origin_decay):
            raise NsimError("Fixed coefficients and origin-specific decay need --model gravity.")
        if self.model == "paper" and (self.constraint != "origin" or self.censored_below or self.cluster):
            raise NsimError("The paper's model is origin-constrained, and takes neither censoring nor clusters.")
        for name, value in self.fixed.items():
            if not isinstance(value, Real) or not np.isfinite(float(value)):
                raise NsimError(f"The fixed coefficient of {name} is {value!r}; give a finite number.")
