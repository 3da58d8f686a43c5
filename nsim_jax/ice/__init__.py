"""ICE networks (Schäfer and Dilger): online regression with local models, and its error analysis."""

from importlib import import_module
from typing import Any

# Resolved on first use, so that the error analysis and the command's help do not wait for JAX.
_HOMES = {
    "ICERegressor": "regressor",
    "Settings": "settings",
    "PaperSettings": "settings",
    **dict.fromkeys(("init", "update", "predict", "scan", "State", "Prediction"), "learner"),
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'nsim_jax.ice' has no attribute {name!r}")
    return getattr(import_module(f"nsim_jax.ice.{_HOMES[name]}"), name)
