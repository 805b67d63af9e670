"""Files that we may not redistribute: fetched once from pinned addresses, and checksummed."""

import os
from pathlib import Path

import pandas as pd
import pooch

SOURCES = pd.read_csv(Path(__file__).with_name("downloads.csv"), index_col="file")


class DownloadError(OSError):
    """A file could not be fetched, or is not the pinned one."""


def fetch(name: str) -> Path:
    """The path of a download, in the folder `GRAPHITE_DATA` or else in the user's cache."""
    folder = Path(os.environ.get("GRAPHITE_DATA") or pooch.os_cache("graphite") / "data")
    url, checksum = SOURCES.loc[name, ["url", "sha256"]]
    try:
        return Path(pooch.retrieve(url, f"sha256:{checksum}", name, folder.expanduser()))
    except (OSError, ValueError) as error:
        raise DownloadError(
            f"{folder} has no intact copy of {name}, and fetching it from {url} failed. Save the "
            f"file in a folder and name that folder in GRAPHITE_DATA. The cause: {error}"
        ) from error
