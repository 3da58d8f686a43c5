"""Writing a file whole or not at all."""

import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from nsim_jax.errors import NsimError

PathLike = str | os.PathLike[str]


def _target(path: PathLike) -> Path:
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise NsimError(f"Cannot write {path}: it is a folder or a device. Name a file.")
    return target


def spare_inputs(outputs: Iterable[PathLike | None], inputs: Iterable[object]) -> None:
    """Refuse, before long work, to write over a folder or over a file that the same call reads.

    Inputs that are not paths are passed over.
    """
    read = [each for each in inputs if isinstance(each, str | os.PathLike) and os.path.isfile(each)]
    for path in filter(None, outputs):
        if _target(path).exists() and any(os.path.samefile(path, each) for each in read):
            raise NsimError(f"Writing {path} would overwrite an input. Name another file.")


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path with the same suffixes, which takes the place of `path` on success."""
    target = _target(path)
    temporary = target.with_name(f".{uuid.uuid4().hex[:8]}.{target.name}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary
            if target.exists():
                temporary.chmod(target.stat().st_mode)
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise NsimError(f"Cannot write {path}: {error.strerror or error}.") from error
