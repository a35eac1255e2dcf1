"""Ties ``surface.npz`` to the pictures and cameras that it was fitted to, by their hash in the archive's comment."""

import hashlib
import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from dcpp.geometry.view import View


def mark_surface(path: Path, views: Sequence[View]) -> None:
    with zipfile.ZipFile(path, "a") as archive:
        archive.comment = _fingerprint(views)


def surface_belongs(path: Path, views: Sequence[View]) -> bool:
    """False also if the file is missing, or is no archive."""
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.comment == _fingerprint(views)
    except (OSError, zipfile.BadZipFile):
        return False


def _fingerprint(views: Sequence[View]) -> bytes:
    digest = hashlib.sha256()
    for view in views:
        digest.update(np.ascontiguousarray(view.rgba).data)
        at = view.camera
        numbers = [*at.camera_to_world.ravel(), at.fx, at.fy, at.cx, at.cy, at.width, at.height]
        digest.update(" ".join(f"{number:z.7f}" for number in numbers).encode())
    return digest.hexdigest().encode()
