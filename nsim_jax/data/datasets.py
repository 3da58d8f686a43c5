"""The data sets that go by name."""

import hashlib
import os
from pathlib import Path

import pandas as pd

from nsim_jax.errors import NsimError, check_choice

NAMES = ("us-flights", "austria-telecom")
US_FLIGHTS = Path(__file__).with_name("us_flights.csv.gz")
AUSTRIA_URL = "https://raw.githubusercontent.com/cran/sand/9162d265a331d643fae667004f8a24bbabd0a451/data/calldata.rda"
AUSTRIA_SHA256 = "f280fa9beca46baacdd499bbffd6a0a3ba063df1f7abe18d46790afae94df8e7"
_AUSTRIA_FILE = "calldata.rda"
_AUSTRIA_NUMBERS = {
    "flow": "Flow",
    "distance": "DistRd",
    "origin_size": "O.GRP",
    "destination_size": "D.GRP",
    "distance_euclid": "DistEuc",
}


def dataset(name: str) -> pd.DataFrame:
    """`us-flights` (bundled) or `austria-telecom` (downloaded once), with the standard column names."""
    check_choice("The data set", name, NAMES)
    return pd.read_csv(US_FLIGHTS) if name == "us-flights" else _austria_telecom()


def _austria_telecom() -> pd.DataFrame:
    path = _austria_file()
    import rdata

    calls = rdata.read_rda(path, default_encoding="latin1", force_default_encoding=True)["calldata"]
    # The file spells ö with the byte that Latin-1 gives to the ordinal indicator.
    zones = {
        side: [code.replace("\xba", "ö") for code in calls[column]]
        for side, column in (("origin", "Orig"), ("destination", "Dest"))
    }
    numbers = {name: calls[column].to_numpy(float) for name, column in _AUSTRIA_NUMBERS.items()}
    return pd.DataFrame({**zones, **numbers})


def _austria_file() -> Path:
    if (folder := os.environ.get("NSIM_DATA")) and (path := Path(folder, _AUSTRIA_FILE)).is_file():
        if hashlib.sha256(path.read_bytes()).hexdigest() != AUSTRIA_SHA256:
            raise NsimError(f"{path} has the wrong checksum. Download it again from {AUSTRIA_URL}")
        return path

    import platformdirs
    import pooch

    cache = platformdirs.user_cache_path("nsim_jax") / "data"
    try:
        return Path(pooch.retrieve(AUSTRIA_URL, f"sha256:{AUSTRIA_SHA256}", _AUSTRIA_FILE, cache))
    except (OSError, ValueError) as error:
        cause = type(error).__name__ if isinstance(error, OSError) else "wrong checksum"
        raise NsimError(
            f"Cannot download austria-telecom ({cause}). Save {AUSTRIA_URL} in a folder and set NSIM_DATA "
            "to that folder, or use the bundled data set us-flights."
        ) from error
