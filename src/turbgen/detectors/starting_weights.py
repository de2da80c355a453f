"""Where starting weights are kept, and how they get there."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from urllib.request import urlopen

from turbgen.errors import TurbgenError
from turbgen.files import atomic_file


@dataclass(frozen=True)
class Download:
    """A published weights file and the name that it takes in the weights folder."""

    name: str
    url: str

    @property
    def path(self) -> Path:
        return Path(os.environ.get("TURBGEN_WEIGHTS", "weights")).absolute() / self.name

    def require(self) -> Path:
        if not self.path.is_file():
            raise TurbgenError(
                f"The starting weights are missing. Run this adapter's `fetch`, or {self._remedy()}"
            )
        return self.path

    def fetch(self) -> Path:
        if not self.path.is_file():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            try:
                self._download()
            except OSError as error:
                raise TurbgenError(
                    f"Could not download the starting weights ({error}). "
                    f"On a machine with access, {self._remedy()}"
                ) from error
        return self.path

    def _download(self) -> None:
        with urlopen(self.url, timeout=60) as response, atomic_file(self.path) as file:
            shutil.copyfileobj(response, file)
            if getattr(response, "length", None):
                raise OSError("the download was cut short")

    def _remedy(self) -> str:
        return f"download {self.url} and save it as {self.path}."


def published(url: str) -> Download:
    return Download(url.rpartition("/")[2], url)


RESNET18_IMAGENET = Download(
    "resnet18.a1_in1k.safetensors",
    "https://huggingface.co/timm/resnet18.a1_in1k/resolve/main/model.safetensors",
)
