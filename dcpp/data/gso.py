"""Google Scanned Objects (Downs et al., CC BY 4.0), for scoring only: finding, fetching and placing them.

An object is a folder in one of two layouts:

- SyncDreamer's published test set: ``000.png`` to ``015.png`` and, for most objects, an untextured ``model.obj``;
- GSO's own download: ``meshes/model.obj`` and ``materials/textures/texture.png``.
"""

from __future__ import annotations

import json
import math
import shutil
import tempfile
import urllib.request
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from http.client import HTTPException
from importlib import resources
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import platformdirs

from dcpp.errors import DcppError, InputError
from dcpp.inputs.pictures import read_rgba

if TYPE_CHECKING:
    from dcpp.data.model import Part

HOST = "https://fuel.gazebosim.org/1.0/GoogleResearch/models"
MESH, TEXTURE = "meshes/model.obj", "materials/textures/texture.png"
LARGEST_FILE = 2**29  # bytes, unpacked


@cache
def paper_objects() -> dict[str, dict[str, Any]]:
    """The paper's thirty objects by SyncDreamer's names, each with its ``gso_name`` and ``rotate_deg``."""
    return dict(json.loads(resources.files("dcpp.data").joinpath("gso30_objects.json").read_text()))


@dataclass(frozen=True)
class Scan:
    folder: Path

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def published(self) -> bool:
        """Whether it comes with SyncDreamer's pictures."""
        return self.picture(0).is_file()

    def picture(self, index: int) -> Path:
        return self.folder / f"{index:03d}.png"

    def parts(self) -> list[Part] | None:
        """The mesh in the cameras' frame. None if published pictures come without one, or its turn is unknown."""
        from dcpp.data.model import in_unit_box, load_model

        listed = [row for name, row in paper_objects().items() if self.name in (name, row["gso_name"])]
        if not self.published:
            parts = [_textured(self.folder)]
        elif listed and (self.folder / "model.obj").is_file():
            parts = load_model(self.folder / "model.obj")
        else:
            return None
        turn = -math.radians(listed[0]["rotate_deg"] if listed else 0)
        about_z = np.array([[math.cos(turn), -math.sin(turn), 0], [math.sin(turn), math.cos(turn), 0], [0, 0, 1]])
        return [part.moved(about_z[[1, 2, 0]]) for part in in_unit_box(parts)]


def _textured(folder: Path) -> Part:
    """GSO's material names a texture that is not beside it, so the two are joined here."""
    import trimesh

    from dcpp.data.model import Part

    try:
        mesh = trimesh.load_mesh(folder / MESH, process=False, skip_materials=True)
        part = Part(np.asarray(mesh.vertices), np.asarray(mesh.faces), mesh.visual.uv.astype(float))  # type: ignore[union-attr]
    except Exception as error:  # trimesh's parsers raise whatever the damage happens to cause
        raise InputError(f"{folder / MESH} is not a mesh with texture coordinates. Download it again.") from error
    return replace(part, texture=read_rgba(folder / TEXTURE)[..., :3])


def find_scans(root: Path) -> list[Scan]:
    """The objects in ``root``, by name; or ``root`` itself, if it is one."""
    if not root.is_dir():
        raise InputError(f"--root {root} is not a folder. Give the folder that holds one folder per object.")
    for folders in ([root.resolve()], sorted(root.iterdir())):
        if scans := [scan for scan in map(Scan, folders) if scan.published or (scan.folder / MESH).is_file()]:
            return scans
    raise InputError(f"--root {root} holds no object. Each needs a folder with 000.png to 015.png, or with {MESH}.")


def cache_folder() -> Path:
    return platformdirs.user_cache_path("dcpp", appauthor=False) / "gso"


def cached_scans(limit: int | None, stage: Callable[[str], None]) -> list[Scan]:
    """The first ``limit`` objects of the test set, as GSO's own downloads. Those not yet in the cache are fetched."""
    folders = [cache_folder() / row["gso_name"] for row in paper_objects().values()][:limit]
    for folder in folders:
        if not all((folder / name).is_file() for name in (MESH, TEXTURE)):
            stage(f"fetch {folder.name}")
            _fetch(folder)
    return [Scan(folder) for folder in folders]


def _fetch(folder: Path) -> None:
    """Only the two files that are needed leave the archive, under names that it does not choose, and each whole."""
    url = f"{HOST}/{folder.name}/1/{folder.name}.zip"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as temporary:
        download = Path(temporary) / "download.zip"
        try:
            with urllib.request.urlopen(url, timeout=60) as response, download.open("wb") as file:
                shutil.copyfileobj(response, file)
            with zipfile.ZipFile(download) as archive:
                for name in (MESH, TEXTURE):
                    if archive.getinfo(name).file_size > LARGEST_FILE:
                        raise zipfile.BadZipFile(f"{name} is implausibly large")
                    archive.extract(name, temporary)
        except (OSError, HTTPException, KeyError, zipfile.BadZipFile, zlib.error) as error:
            raise DcppError(
                f"Cannot fetch {url} ({error}).\n"
                f"Download it in a browser and unpack it into {folder}, or give --root with objects that you have."
            ) from error
        for name in (MESH, TEXTURE):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (Path(temporary) / name).replace(folder / name)
