"""The settings of one network, and the banks of them that serve as defaults."""

from numbers import Real
from typing import Any, NamedTuple

from nsim_jax.errors import NsimError, check_choice

DEGREES = ("linear", "quadratic")
RULES = ("samples", "prototypes")
CAPACITY = 256
MAX_NETWORKS = 64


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
    return tuple(
        Settings(**dict(zip(columns, row, strict=True))) for row in zip(*columns.values(), strict=True)
    )


# A column is a voter. They were searched for together, so that each is good where the others are not.
_LINEAR = _bank(
    alpha=(0.15, 0.1, 0.23, 0.31, 0.62),
    patience=(0.13, 0.12, 0.63, 0.4, 4.2),
    ageing=(0.00017, 0.00019, 0.52, 0.0019, 0.032),
    overlap=(0.29, 0.22, 0.45, 0.77, 0.79),
    move=(0.13, 0.24, 0.059, 0.22, 0.029),
    relevance=(0.98, 0.055, 0.34, 0.98, 0.77),
    shaping=(0.46, 0.48, 0.84, 0.54, 0.077),
    elongation=(46, 5.8, 0.44, 38, 24),
    sharing=(1.3, 1.2, 0.86, 1.2, 1.5),
    precision=(0.01, 3.5, 0.01, 2.4, 0.01),
    prior=(560, 15, 690, 5.6, 0.42),
    doubt=(190, 69, 89, 9.7, 250),
    huber=(3.4, 1.6, 6.2, 4.9, 3.8),
    memory=(55, 3.4, 27, 3.8, 18),
    drift=(4.4e-06, 1e-07, 1e-06, 0.00021, 0.24),
    inflation=(0.026, 0.0001, 2.1, 0.0039, 0.3),
    trigger=(1, 2.1, 1.6, 1.4, 3),
    local_inflation=(0.13, 1.1, 0.061, 0.013, 0.062),
    slope_drift=(54, 77, 3.4, 0.093, 29),
)
_QUADRATIC = _bank(
    alpha=(0.29, 0.2, 0.91, 0.69, 1.5),
    patience=(0.13, 0.14, 0.49, 0.75, 3),
    ageing=(0.0001, 0.0052, 0.6, 0.031, 0.1),
    overlap=(0.075, 0.11, 0.34, 0.19, 0.4),
    move=(0.0095, 0.082, 0.044, 0.031, 0.02),
    relevance=(0.95, 0.69, 0.36, 0.96, 0.8),
    shaping=(0.3, 0.3, 0.3, 0.3, 0.3),
    elongation=(0.3, 0.3, 0.3, 0.3, 0.3),
    sharing=(1.1, 3, 1.2, 3.4, 1),
    precision=(1.8, 7.9, 0.019, 3.7, 0.5),
    prior=(920, 360, 2.9, 5.5, 0.1),
    doubt=(33, 260, 68, 5.1, 1),
    huber=(3.9, 1.9, 10, 3.6, 4),
    memory=(7.4, 3, 44, 13, 30),
    drift=(5.2e-07, 3e-05, 3.4e-05, 0.00078, 0.001),
    inflation=(0.023, 0.0018, 2.9, 0.12, 0.01),
    trigger=(1.9, 3.5, 1.5, 1.4, 2),
    local_inflation=(0.069, 0.059, 0.0045, 0.003, 0.01),
    slope_drift=(21, 260, 5.2, 0.06, 1),
)
BANKS = {"linear": _LINEAR, "quadratic": _QUADRATIC}
LINEAR_MODELS = _bank(
    prior=(0.21, 0.27),
    huber=(4.2, 5.8),
    memory=(3.1, 3),
    drift=(0.0001, 0.93),
    inflation=(0.0029, 0.00095),
    trigger=(1.3, 1.8),
    local_inflation=(0.0044, 0.00027),
    slope_drift=(0.022, 0.011),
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
            raise NsimError(
                f"The setting {name} is {value!r}; give a number from {least} to {most:,.0f}{but}."
            )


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
