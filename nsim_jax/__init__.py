"""Neural and gravity models of flows between places."""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

# Resolved on first use, so that `nsim --help` and `import nsim_jax` do not wait for JAX and pandas.
_HOMES = {
    "NsimError": "errors",
    "Flows": "data.flows",
    "read_flows": "data.read",
    "fit": "api.fitting",
    "Fit": "api.fitted",
    "load": "api.fitted",
    "compare": "api.comparison",
    "reproduce": "api.reproduce",
}
__all__ = [*_HOMES, "plots"]


def __getattr__(name: str) -> Any:
    if name == "plots":
        return import_module("nsim_jax.report.plots")
    if name not in _HOMES:
        raise AttributeError(f"module 'nsim_jax' has no attribute {name!r}")
    return getattr(import_module(f"nsim_jax.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
