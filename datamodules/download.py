"""Files in the data folder, fetched when missing."""

from dataclasses import dataclass
from pathlib import Path

from dissensus.foundation.console import say
from dissensus.foundation.errors import UserError
from dissensus.foundation.files import atomic, data_folder, sha256

TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class DataFile:
    """``path`` is relative to the data folder. A file that is already there is used as it is."""

    path: str
    url: str
    sha256: str | None = None

    def fetch(self) -> Path:
        target = data_folder() / self.path
        if target.exists():
            return target
        from pooch import HTTPDownloader

        say(f"Downloading {self.url}" + ("" if self.sha256 else " (no checksum is known for it)"))
        by_hand = (
            f"Download {self.url} yourself and save it as {target}, or set DISSENSUS_DATA to a folder that has it."
        )
        with atomic(target) as scratch, scratch.open("wb") as file:
            try:
                HTTPDownloader(timeout=TIMEOUT_SECONDS)(self.url, file, None)
            except OSError as error:  # The HTTP library's errors are OSErrors too.
                raise UserError(
                    f"Could not download {self.path} ({error.strerror or type(error).__name__}). {by_hand}"
                ) from error
            file.flush()
            if self.sha256 and (found := sha256(scratch)) != self.sha256:
                raise UserError(f"The download of {self.path} has SHA-256 {found}, not {self.sha256}. {by_hand}")
        return target
