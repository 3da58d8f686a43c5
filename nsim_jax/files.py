"""Writing a file whole or not at all, and never over an input."""

import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from nsim_jax.errors import NsimError

PathLike = str | os.PathLike[str]


def _target(path: PathLike) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise NsimError(f"Cannot write {path!r}: give a file's name.")
    target = Path(path).expanduser().resolve()
    if target.exists() and not target.is_file():
        raise NsimError(f"Cannot write {path}: it is a folder or a device. Name a file.")
    return target


def existing_files(inputs: Iterable[object]) -> tuple[Path, ...]:
    """The files among a call's arguments. `book.xlsx#sheet` stands for the book."""
    names = [os.path.expanduser(each) for each in inputs if isinstance(each, str | os.PathLike)]
    names += [name.rpartition("#")[0] for name in names]
    return tuple(Path(name).resolve() for name in names if os.path.isfile(name))


def check_outputs(outputs: Iterable[PathLike | None], inputs: Iterable[object]) -> None:
    """Refuse, before long work, what cannot be written, or would take the place of an input or of another output."""
    read, taken = existing_files(inputs), set[Path]()
    for path in outputs:
        if path is None:
            continue
        target = _target(path)
        if target.exists() and any(map(target.samefile, read)):
            raise NsimError(f"Writing {path} would overwrite an input. Name another file.")
        if target in taken:
            raise NsimError(f"Writing {path} would overwrite another output. Give each its own file.")
        taken.add(target)
        folder = next(parent for parent in target.parents if os.path.exists(parent))
        if not folder.is_dir() or not os.access(folder, os.W_OK | os.X_OK):
            raise NsimError(f"Cannot write {path}: {folder} is a file or is read-only. Name another folder.")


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
