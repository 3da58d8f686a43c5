"""How a job is run, as opposed to what it computes."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from nsim_jax.files import PathLike


@dataclass(frozen=True)
class RunOptions:
    """None of these changes a result beyond rounding. One command's jobs all share one."""

    progress: bool = False
    """Show a bar on stderr for each labelled job."""
    checkpoint: PathLike | None = None
    """A folder in which jobs save their work, and from which the same jobs resume."""
    threads: int | None = None
    """The most batches in flight at once, which bounds memory. By default, one for each core or device."""
    repeats: float = math.inf
    """How many gravity fits of one shape to expect. A few small ones are not worth compiling for."""
    job_numbers: Iterator[int] = field(default_factory=itertools.count, compare=False, repr=False)
    """Jobs find their checkpoints by the order in which they start."""
