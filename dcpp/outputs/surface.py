"""``surface.npz``: plain arrays, never pickles."""

import zipfile
import zlib
from pathlib import Path

import numpy as np

from dcpp.devices import chosen_device
from dcpp.errors import InputError
from dcpp.surface.field import Surface


def write_surface(path: Path, surface: Surface) -> None:
    """As ``numpy.savez_compressed``, but several times as quick, and with the same bytes for the same surface."""
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in surface.to_arrays().items():
            with archive.open(f"{name}.npy", "w") as file:
                np.lib.format.write_array(file, array, allow_pickle=False)


def read_surface(path: Path, device: str = "cpu") -> Surface:
    device = chosen_device(device)
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            surface = Surface.from_arrays(dict(archive), device)
        for grid in (surface.distance, surface.doubt):
            shaped = grid.values.ndim == 3 and min(grid.shape) > 1 and grid.origin.shape == (3,)
            if not (shaped and grid.step > 0 and grid.values.isfinite().all() and grid.origin.isfinite().all()):
                raise ValueError("not a grid of numbers")
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is damaged or not dcpp's. Move it away, and the surface is fitted again.") from error
    return surface
