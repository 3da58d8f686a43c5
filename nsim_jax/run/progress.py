"""The progress bar."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(label: str | None, total: int) -> Iterator[Callable[[int], None]]:
    """Yield a function that takes the number finished so far. Without a label nothing is shown."""
    if label is None:
        yield lambda finished: None
        return
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
    )
    # A log file gets one line for each finished job, where a terminal gets a bar that vanishes.
    with progress.Progress(
        *columns, console=console, transient=console.is_terminal, redirect_stdout=False, refresh_per_second=4
    ) as bar:
        task = bar.add_task(label, total=total)
        yield lambda finished: bar.update(task, completed=finished)
