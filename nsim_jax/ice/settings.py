"""The settings of one network, and the banks of them that serve as defaults."""

from numbers import Real
from typing import Any, NamedTuple

from nsim_jax.errors import NsimError, check_choice

DEGREES = ("linear", "quadratic")
RULES = ("samples", "prototypes")
CAPACITY = 256
MAX_NETWORKS = 32


class Settings(NamedTuple):
    """No setting depends on the data's units. docs/ice.md says what each does."""

    # Growth
    alpha: float = 0.5
    patience: float = 0.4
    ageing: float = 0.01
    # Receptive fields
    overlap: float = 0.3
    move: float = 0.1
    relevance: float = 0.9
    shaping: float = 0.3
    elongation: float = 20.0
    # Local models
    sharing: float = 1.5
    precision: float = 2.0
    prior: float = 5.0
    doubt: float = 10.0
    huber: float = 4.0
    memory: float = 10.0
    # Forgetting
    drift: float = 1e-4
    inflation: float = 0.1
    trigger: float = 1.5
    local_inflation: float = 0.01
    slope_drift: float = 1.0


class PaperSettings(NamedTuple):
    alpha: float = 0.1  # the error that adds a prototype, in standard deviations of the target
    overlap: float = 0.2  # the paper's lambda
    move: float = 0.02  # the share of the way to the sample that the winner moves


def _bank(**columns: tuple[float, ...]) -> tuple[Settings, ...]:
    return tuple(Settings(**dict(zip(columns, row, strict=True))) for row in zip(*columns.values(), strict=True))


# A column is a voter. They were searched for together, so that each is good where the others are not.
_LINEAR = _bank(
    alpha=(0.1, 0.1, 0.46, 0.23, 1.2),
    patience=(0.17, 0.12, 0.58, 0.4, 0.12),
    ageing=(0.0001, 0.00019, 0.63, 0.00067, 0.059),
    overlap=(0.47, 0.22, 0.5, 0.48, 0.75),
    move=(0.14, 0.24, 0.14, 0.18, 0.05),
    relevance=(0.9, 0.055, 0.097, 0.91, 0.99),
    shaping=(0.5, 0.48, 0.61, 0.27, 0.16),
    elongation=(35, 5.8, 0.77, 30, 30),
    sharing=(2.2, 1.2, 1.1, 1.6, 1.3),
    precision=(0.01, 3.5, 0.019, 0.72, 0.012),
    prior=(980, 15, 55, 0.46, 24),
    doubt=(91, 69, 6.7, 6.9, 450),
    huber=(2.2, 1.6, 9.3, 5.2, 2.2),
    memory=(56, 3.4, 68, 3.2, 16),
    drift=(3.7e-07, 1e-07, 2e-07, 1.3e-05, 0.42),
    inflation=(0.0002, 0.0001, 9.5, 0.0019, 8.1),
    trigger=(1.2, 2.1, 2.3, 1.9, 3.6),
    local_inflation=(0.0072, 1.1, 0.22, 0.00017, 0.74),
    slope_drift=(21, 77, 0.9, 0.035, 2.7),
)
_QUADRATIC = _bank(
    alpha=(0.16, 0.17, 0.16),
    patience=(0.1, 0.17, 3.1),
    ageing=(0.00018, 0.00082, 0.22),
    overlap=(0.13, 0.5, 0.73),
    move=(0.15, 0.17, 0.039),
    relevance=(0.99, 0.1, 0.26),
    shaping=(0.22, 0.63, 1),
    elongation=(40, 2.9, 0.17),
    sharing=(0.66, 0.89, 0.48),
    precision=(0.04, 1.5, 0.01),
    prior=(410, 5.9, 8.9),
    doubt=(400, 45, 120),
    huber=(3.2, 1.6, 9.6),
    memory=(72, 3.1, 20),
    drift=(1.9e-05, 1.9e-07, 1.3e-06),
    inflation=(0.00081, 0.00015, 5.1),
    trigger=(1.2, 1.9, 1.2),
    local_inflation=(0.031, 2.9, 0.0028),
    slope_drift=(35, 14, 1.6),
)
BANKS = {"linear": _LINEAR, "quadratic": _QUADRATIC}
LINEAR_MODELS = _bank(
    prior=(10, 0.21, 0.27),
    huber=(4, 4.2, 5.8),
    memory=(200, 3.1, 3),
    drift=(0, 0.0001, 0.93),
    inflation=(0, 0.0029, 0.00095),
    trigger=(2, 1.3, 1.8),
    local_inflation=(0, 0.0044, 0.00027),
    slope_drift=(1, 0.022, 0.011),
)

_OPEN_SHARES = ("overlap",)
_SHARES = ("move", "relevance", "shaping")
_POSITIVE = ("sharing", "prior", "huber")


def _check(settings: Settings | PaperSettings) -> None:
    for name, value in settings._asdict().items():
        least, most = (1 if name == "memory" else 0), (1 if name in _SHARES + _OPEN_SHARES else 1e6)
        excluded = (0, 1) if name in _OPEN_SHARES else (0,) if name in _POSITIVE else ()
        if not isinstance(value, Real) or not least <= float(value) <= most or value in excluded:
            but = f", but not {' or '.join(map(str, excluded))}" if excluded else ""
            raise NsimError(f"The setting {name} is {value!r}; give a number from {least} to {most:,.0f}{but}.")


def resolved(settings: Any, rule: str, degree: str) -> PaperSettings | tuple[Settings, ...]:
    """The checked settings for a rule, with None for its default."""
    check_choice("rule", rule, RULES)
    if rule == "prototypes":
        settings = PaperSettings() if settings is None else settings
        if not isinstance(settings, PaperSettings):
            raise NsimError('With rule="prototypes", settings must be a PaperSettings or None.')
        _check(settings)
        return PaperSettings(*map(float, settings))
    bank = BANKS[degree] if settings is None else (settings,) if isinstance(settings, Settings) else settings
    is_bank = isinstance(bank, list | tuple) and all(isinstance(each, Settings) for each in bank)
    if not is_bank or not 1 <= len(bank) <= MAX_NETWORKS:
        raise NsimError(
            f"settings must be a Settings, a list of 1 to {MAX_NETWORKS} of them, or None. "
            'PaperSettings go with rule="prototypes".'
        )
    for each in bank:
        _check(each)
    return tuple(Settings(*map(float, each)) for each in bank)
