"""Depth maps and instance maps, from files as people save them. Imports no torch."""

from pathlib import Path

import numpy as np
import scipy  # which loads its parts when they are first used
from PIL import Image, ImageOps

from dcpp.errors import InputError
from dcpp.inputs.pictures import MAX_PIXELS, border_of, check_header, same_shape

FARTHEST = 1000  # a greater depth is background
MOST_OBJECTS = 255
MOST_SLIVERS = 12  # ids with no 3 x 3 pixels of their own; more of them are the blends of a smoothed map


def read_depth(path: Path, size: tuple[int, int]) -> np.ndarray:
    """(h, w) float32, 0 on the background. 8 bits run from 0 to 1, and larger whole numbers are thousandths."""
    values, clear = _read(path, size, indices=False)
    if values.ndim == 3:
        raise InputError(f"{path} is in colour, so its depths are lost. Save it as .npy, or as a grey PNG.")
    if values.dtype.kind != "f":
        clear = clear | (values == 2**16 - 1)
        values = values / np.float32(255 if values.dtype.itemsize == 1 else 1000)
    depth = np.where((values > 0) & (values <= FARTHEST) & ~clear, values, 0).astype(np.float32)
    if not depth.any():
        raise InputError(f"{path} has no depth above 0 and up to {FARTHEST}, so all is background. Save it in metres.")
    return depth


def read_instances(path: Path, size: tuple[int, int]) -> np.ndarray:
    """(h, w) uint8: 0 on the background, then 1, 2, ... in the order of the file's values."""
    values, clear = _read(path, size, indices=True)
    if values.ndim == 3:
        values = (values.astype(np.float64) if values.dtype.kind == "f" else values.astype(np.int64)) @ [
            2**32,
            2**16,
            1,
        ]
        if values.min() > 0 and not clear.any():  # colours have no order: with no black, the border tells
            colours, counts = np.unique(border_of(values), return_counts=True)
            clear = values == colours[counts.argmax()]
    clear = clear | np.isnan(values)
    ids = np.unique(values[~clear])
    ids = ids[1:] if not clear.any() else ids[ids != 0]
    instances = np.where(clear | ~np.isin(values, ids), 0, np.searchsorted(ids, values) + 1)
    if not len(ids):
        raise InputError(f"{path} holds no object. Give each object an id above the background's.")
    if len(ids) > MOST_OBJECTS or len(ids) - len(np.unique(instances[interior(instances, 1)])) > MOST_SLIVERS:
        raise InputError(
            f"{path} has {len(ids)} ids, so it looks smoothed or compressed. "
            f"Save it as PNG or .npy, with one exact value for each of at most {MOST_OBJECTS} objects."
        )
    return instances.astype(np.uint8)


def interior(instances: np.ndarray, reach: int) -> np.ndarray:
    """(H, W) whether a pixel's object fills all within ``reach`` of it."""
    side = 2 * reach + 1
    return (scipy.ndimage.minimum_filter(instances, side) == scipy.ndimage.maximum_filter(instances, side)) & (
        instances > 0
    )


def picked(values: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """A map at another width and height, with no value blended."""
    rows, columns = (
        ((np.arange(new) + 0.5) * old / new).astype(int) for new, old in zip(size[::-1], values.shape, strict=True)
    )
    return values[np.ix_(rows, columns)]


def aligned(depth: np.ndarray, instances: np.ndarray, blurred: bool) -> tuple[np.ndarray, np.ndarray]:
    """Depth and instances at the instances' size, with one foreground. Gaps in an object's depth are filled.

    In a map that is ``blurred``, or of another size, an object's rim may have its neighbour's depth, and takes its own.
    """
    size, zoom = instances.shape[::-1], len(instances) / len(depth)
    if zoom > 1:
        total, share = (
            np.asarray(Image.fromarray(each).resize(size, Image.Resampling.BILINEAR))
            for each in (depth, np.float32(depth > 0))
        )
        depth = np.where(share > 0.01, total / share.clip(0.01), 0)
    known = (depth := picked(depth, size)) > 0
    rim = round(max(zoom, max(size) / 200) if blurred or zoom > 1 else zoom < 1)
    trusted, gap = known & (interior(instances, rim) if rim else True), 2 * rim + max(2, max(size) / 100)
    filled = np.zeros_like(depth)
    for instance, box in enumerate(scipy.ndimage.find_objects(instances), start=1):
        if box is None:
            continue
        own = instances[box] == instance
        for sources, reach in ((own & known[box], gap), (own & trusted[box], 1.5 * rim)):
            if sources.any():
                away, nearest = scipy.ndimage.distance_transform_edt(~sources, return_indices=True)
                near = own & ((away <= reach) | (scipy.ndimage.binary_fill_holes(sources) & ~known[box]))
                filled[box][near] = depth[box][tuple(nearest)][near]
    return filled, instances * (filled > 0)


def _read(path: Path, size: tuple[int, int], indices: bool) -> tuple[np.ndarray, np.ndarray]:
    """The file's own numbers (h, w), or (h, w, 3) if they are colours, and where it is transparent."""
    values = _array(path) if path.suffix.lower() == ".npy" else _pixels(path, indices)
    values = values[..., None] if values.ndim == 2 else values
    if not same_shape(values.shape[1::-1], size):
        raise InputError(
            f"{path} is {values.shape[1]} x {values.shape[0]}, which is not the shape of the picture's "
            f"{size[0]} x {size[1]}. Save it uncropped, at any size."
        )
    clear = np.zeros(values.shape[:2], bool)
    if values.shape[2] in (2, 4):
        values, clear = values[..., :-1], values[..., -1] == 0
    grey = np.array_equal(values[~clear].min(axis=1), values[~clear].max(axis=1), equal_nan=True)
    return values[..., 0] if grey else values, clear


def _array(path: Path) -> np.ndarray:
    try:
        values = np.lib.format.open_memmap(path, "r").squeeze()
    except FileNotFoundError as error:
        raise InputError(f"{path} does not exist. Check the name and the folder.") from error
    except (OSError, ValueError) as error:
        raise InputError(f"{path} is damaged, or is not a plain array. Save it again with numpy.save.") from error
    values = np.moveaxis(values, 0, 2) if values.ndim == 3 and len(values) == 3 < values.shape[2] else values
    shaped = values.ndim == 2 or (values.ndim == 3 and values.shape[2] in (3, 4))
    if not shaped or values.dtype.kind not in "biuf" or not 0 < values.size <= MAX_PIXELS:
        raise InputError(f"{path} holds {values.dtype} of shape {values.shape}. Save one number for each pixel.")
    return np.array(values)


def _pixels(path: Path, indices: bool) -> np.ndarray:
    """With ``indices``, a palette is not looked up."""
    check_header(path)
    try:
        with Image.open(path) as file:
            picture = ImageOps.exif_transpose(file)
            plain = picture.mode.startswith(("I", "F", "L", "1", "RGB")) or (indices and picture.mode == "P")
            return np.asarray(picture if plain else picture.convert("RGBA"))
    except (OSError, SyntaxError, ValueError) as error:
        raise InputError(f"{path} is truncated or damaged. Copy or save it again.") from error
