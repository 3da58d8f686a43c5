"""One entry to every kind of model."""

import numpy as np

from nsim_jax.data.flows import Flows
from nsim_jax.errors import NsimError
from nsim_jax.models.gravity import fit_gravity
from nsim_jax.models.model import Estimate
from nsim_jax.models.settings import Settings
from nsim_jax.run.options import RunOptions


def estimate(
    flows: Flows, observed: np.ndarray, settings: Settings, run: RunOptions, counts: np.ndarray | None = None
) -> Estimate:
    """Fit to `observed`, which is NaN wherever the model must not look, taking each cell `counts` times."""
    if settings.model in ("gravity", "radiation"):
        return fit_gravity(flows, observed, settings, run, counts)
    if not (observed > 0).any():
        raise NsimError(f"{flows.source} has no flow above zero to learn from. Name the flow column with --flow.")
    # Imported on use: a gravity fit should not wait for SciPy's sparse matrices or for optax.
    if settings.model == "neural":
        from nsim_jax.models.neural.training import fit_neural

        return fit_neural(flows, observed, settings, run, counts)
    from nsim_jax.models.paper.estimator import fit_paper_model

    return fit_paper_model(flows, observed, settings, run)
