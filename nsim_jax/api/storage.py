"""The saved model: one versioned file of JSON and plain arrays."""

from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np

from nsim_jax import __version__, archive
from nsim_jax.files import PathLike
from nsim_jax.models.model import Estimate, Model, PairEffects, Weights
from nsim_jax.models.profile import Profile
from nsim_jax.models.settings import Settings
from nsim_jax.models.terms import Term
from nsim_jax.models.totals import Totals

KIND = "flow model"
VERSION = 1


class Saved(NamedTuple):
    estimate: Estimate
    settings: Settings
    source: str
    options: dict[str, Any]
    profile: Profile


def _plain(value: Any, path: str, arrays: dict[str, np.ndarray]) -> Any:
    """JSON-ready data, with each array moved to `arrays` and its name left in its place."""
    if isinstance(value, np.ndarray):
        arrays[path] = value
        return path
    if isinstance(value, np.generic):
        return value.item()
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {name: _plain(each, f"{path}.{name}", arrays) for name, each in value.items()}
    return value


def write(path: PathLike, saved: Saved) -> None:
    model = vars(saved.estimate.model) | {"terms": [asdict(term) for term in saved.estimate.model.terms]}
    whole = saved._asdict() | {
        "estimate": saved.estimate._asdict() | {"model": model},
        "settings": asdict(saved.settings),
    }
    arrays: dict[str, np.ndarray] = {}
    archive.write(path, KIND, VERSION, {"written_by": __version__, **_plain(whole, "fit", arrays)}, arrays)


def read(path: PathLike) -> Saved:
    with archive.reading(path, KIND, VERSION) as (header, arrays):

        def record(kind: Any, fields: dict[str, Any] | None, *held: str, **parts: Any) -> Any:
            """`held` names the fields that are arrays."""
            if fields is None:
                return None
            return kind(**fields | {name: fields[name] and arrays[fields[name]] for name in held} | parts)

        estimate, profile = header["estimate"], header["profile"]
        fields = estimate["model"]
        model = record(
            Model,
            fields,
            terms=tuple(Term(**term) for term in fields["terms"]),
            weights=record(Weights, fields["weights"], *Weights._fields),
            replicates=record(Weights, fields["replicates"], *Weights._fields),
            pair_effects=record(PairEffects, fields["pair_effects"], "origin", "destination", "effect"),
        )
        model.check()
        return Saved(
            record(Estimate, estimate, "covariance", model=model, statuses=tuple(estimate["statuses"])),
            Settings(**header["settings"]),
            header["source"],
            header["options"],
            record(Profile, profile, "trips", totals=record(Totals, profile["totals"], "origin", "destination")),
        )
