import os
import signal
from pathlib import Path

import jax
import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def _own_surroundings(tmp_path_factory):
    # A shell's background jobs ignore Ctrl-C, which some tests send.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # The commands would otherwise fill the user's cache of compiled programs.
    jax.config.update("jax_compilation_cache_dir", str(tmp_path_factory.mktemp("compiled")))


@pytest.fixture(scope="session")
def data_folder():
    """The folder NSIM_DATA, whose real tables cannot be shipped; `files` and `streams` lie beside it."""
    folder = Path(os.environ.get("NSIM_DATA", ""))
    if not (folder / "austria_telecom_1991").is_dir():
        pytest.skip("NSIM_DATA does not hold the reference tables")
    return folder.resolve()
