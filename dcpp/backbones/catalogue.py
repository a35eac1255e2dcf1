"""The backbones by name, and the outside models' files: where each is kept, and fetching it. Imports no torch."""

import errno
import os
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import dcpp_models
from platformdirs import user_cache_path

from dcpp.errors import InputError
from dcpp.progress import show_downloads

BACKBONES = ("builtin", "zero123", "zero123-xl", "stable-zero123", "syncdreamer", "sv3d-u", "sv3d-p")


@dataclass(frozen=True)
class Outside:
    """An entry of ``models/outside.toml``, which explains the fields."""

    name: str
    use: str
    file: str
    size: float
    licence: str
    hub: str = ""
    hub_type: str = "model"
    url: str = ""
    places: Sequence[str] = ()
    manual: bool = False
    estimated: bool = False
    doubt: str = ""

    @property
    def source(self) -> str:
        return self.url or f"https://huggingface.co/{'datasets/' * (self.hub_type == 'dataset')}{self.hub}"

    @property
    def home(self) -> Path:
        """Where the file is kept, if not in the hub's cache."""
        return user_cache_path("dcpp", appauthor=False) / "models" / self.name / self.file

    def on_disk(self) -> Path | None:
        for path in (self.home, *(Path(os.path.expandvars(each), self.file).expanduser() for each in self.places)):
            if path.is_file():
                return path
        from huggingface_hub import try_to_load_from_cache

        cached = self.hub and try_to_load_from_cache(self.hub, self.file, repo_type=self.hub_type)
        return Path(cached) if cached and isinstance(cached, str) else None

    def fetch(self) -> Path:
        """The file, which is downloaded with a progress bar unless it is on disk."""
        if path := self.on_disk():
            return path
        by_hand = (
            f"Download {self.file} from {self.source}. Give it with --backbone-weights, or keep it as {self.home}."
        )
        if self.manual:
            raise InputError(f"The weights of {self.name} cannot be fetched by a program.\n{by_hand}")
        from huggingface_hub import errors, hf_hub_download
        from torch.hub import download_url_to_file

        try:
            if self.hub:
                show_downloads()
                return Path(hf_hub_download(self.hub, self.file, repo_type=self.hub_type))
            self.home.parent.mkdir(parents=True, exist_ok=True)
            download_url_to_file(self.url, os.fspath(self.home))
        except errors.GatedRepoError as error:
            raise InputError(
                f"The weights of {self.name} are gated. Accept their terms at {self.source}, then run: hf auth login"
            ) from error
        except Exception as error:  # each layer of the network has its own kinds
            if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
                raise
            cause = (str(error) or type(error).__name__).splitlines()[0][:120]
            raise InputError(f"The weights of {self.name} could not be fetched ({cause}).\n{by_hand}") from error
        return self.home


@cache
def outside_models() -> dict[str, Outside]:
    entries = tomllib.loads((dcpp_models.FOLDER / "outside.toml").read_text(encoding="utf-8"))
    return {name: Outside(name, **entry) for name, entry in entries.items()}
