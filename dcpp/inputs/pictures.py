"""Picture files: finding them, checking their headers, and decoding them to upright 8-bit sRGB."""

import io
import math
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageCms, ImageOps, UnidentifiedImageError

from dcpp.errors import InputError

MAX_VIEWS = 64
MAX_PIXELS = 200_000_000
SUFFIXES = (
    ".png",
    ".jpg",
    ".jpeg",
    ".jfif",
    ".webp",
    ".tif",
    ".tiff",
    ".avif",
    ".heic",
    ".heif",
    ".bmp",
    ".gif",
    ".tga",
)
_FORMATS = ("PNG", "JPEG", "WEBP", "TIFF", "AVIF", "BMP", "GIF", "TGA")
_HEIC_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"mif1", b"msf1")
_FILM_DIAGONAL = math.hypot(36, 24)  # millimetres

if Image.MAX_IMAGE_PIXELS is not None:  # Pillow's own limit lies below ours
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


def list_pictures(paths: Sequence[Path]) -> list[Path]:
    """The files, with each folder replaced by its pictures in natural order. Their count and headers are checked."""
    files = [file for path in map(Path, paths) for file in (_pictures_in(path) if path.is_dir() else [path])]
    if not files:
        raise InputError("No picture was given. Name one or more picture files, or a folder of them.")
    if len(files) > MAX_VIEWS:
        raise InputError(f"{len(files)} pictures were given, and the limit is {MAX_VIEWS}. Leave some out.")
    for file in files:
        check_header(file)
    return files


def check_header(path: Path) -> None:
    """Refuses a file that is missing, no picture or too large, without decoding it."""
    with _opened(path):
        pass


def read_picture(path: Path) -> Image.Image:
    """The picture, upright and in sRGB: RGBA if the file has transparency, else RGB."""
    with _opened(path) as picture:
        ImageOps.exif_transpose(picture, in_place=True)
        return _in_srgb(_in_8_bits(picture), picture.info.get("icc_profile"))


def read_rgba(path: Path) -> np.ndarray:
    """(H, W, 4) uint8: upright, sRGB, straight alpha, and black where it is wholly transparent."""
    return to_rgba(read_picture(path))


def to_rgba(picture: Image.Image) -> np.ndarray:
    """(H, W, 4) uint8, without whatever colour lay under the transparent pixels."""
    rgba = np.array(picture.convert("RGBA"))
    rgba.view(np.uint32)[..., 0] *= rgba[..., 3] > 0
    return rgba


def read_mask(path: Path, size: tuple[int, int]) -> Image.Image:
    """A grey picture of ``size``, white on the object: the file's alpha if it has any, else its brightness."""
    with _opened(path) as file:
        ImageOps.exif_transpose(file, in_place=True)
        labels = file.mode.startswith("I") and np.asarray(file).max() < 256
        picture = file.convert("L") if labels else _in_8_bits(file)
        alpha = picture.convert("RGBA").getchannel("A")
        mask = alpha if np.asarray(alpha).min() < 128 else picture.convert("L")
    if not same_shape(mask.size, size):
        raise InputError(
            f"{path} is {mask.width} x {mask.height} pixels, but its picture is {size[0]} x {size[1]}. "
            "Save the mask at the picture's size."
        )
    values = np.asarray(mask)
    if 0 < values.max() < 255:  # ids such as 0 and 1, or a colour in place of white
        values = (values * np.float32(255 / values.max())).round().astype(np.uint8)
    if values.min() < 128 <= border_of(values).min():
        raise InputError(f"{path} is white all round its border. Invert it: the object is white, the rest black.")
    return Image.fromarray(values).resize(size, Image.Resampling.BILINEAR)


def read_fov(path: Path) -> float | None:
    """Degrees across the longer side, if EXIF has the 35 mm focal length and the picture was not cropped since."""
    with _opened(path) as picture:
        tags, size = picture.getexif().get_ifd(ExifTags.IFD.Exif), sorted(picture.size)
    focal = tags.get(ExifTags.Base.FocalLengthIn35mmFilm)
    taken = [tags.get(tag, 0) for tag in (ExifTags.Base.ExifImageWidth, ExifTags.Base.ExifImageHeight)]
    if not isinstance(focal, int) or focal < 10:
        return None
    if all(isinstance(side, int) and side > 0 for side in taken) and not same_shape(sorted(taken), size):
        return None
    return math.degrees(2 * math.atan(_FILM_DIAGONAL * size[1] / math.hypot(*size) / 2 / focal))


def same_shape(size: Sequence[float], other: Sequence[float]) -> bool:
    """Whether one width and height is the other scaled, but for rounding."""
    return abs(size[0] * other[1] - size[1] * other[0]) <= max(*size, *other)


def border_of(pixels: np.ndarray) -> np.ndarray:
    """(N, ...): the outermost pixels of a picture (H, W, ...)."""
    return np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])


def _pictures_in(folder: Path) -> list[Path]:
    try:
        files = [file for file in folder.iterdir() if file.suffix.lower() in SUFFIXES and file.name[0] != "."]
    except OSError as error:
        raise InputError(f"{folder} cannot be read: {error.strerror}. Check its permissions.") from error
    if not files:
        raise InputError(f"{folder} holds no pictures. Name the folder that they are in, or the files.")
    return sorted(files, key=_natural_order)


def _natural_order(path: Path) -> tuple[list[int | str], str]:
    parts = re.split(r"(\d+)", path.stem.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    """The picture with only its header read. Whatever goes wrong with it in the block becomes an InputError."""
    too_large = f"{path} has more than {MAX_PIXELS // 10**6} megapixels. Scale it down."
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=_formats_for(path)) as picture:
            if picture.width * picture.height > MAX_PIXELS:
                raise InputError(too_large)
            yield picture
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise InputError(too_large) from error
    except FileNotFoundError as error:
        raise InputError(f"{path} does not exist. Check the name and the folder.") from error
    except (PermissionError, IsADirectoryError, NotADirectoryError) as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Name a picture file that you may read.") from error
    except UnidentifiedImageError as error:
        raise InputError(
            f"{path} is not a picture, or is damaged. Save it as PNG, JPEG, WebP, TIFF or AVIF."
        ) from error
    except (OSError, SyntaxError, ValueError, EOFError, RuntimeError) as error:  # each decoder has its own
        raise InputError(f"{path} is truncated or damaged. Copy or save it again.") from error


def _formats_for(path: Path) -> tuple[str, ...]:
    with Path(path).open("rb") as file:
        head = file.read(32)
    if head[4:8] != b"ftyp" or head[8:12] not in _HEIC_BRANDS or b"avif" in head:
        return _FORMATS
    if find_spec("pillow_heif") is None:
        raise InputError(f"{path} is HEIC, which needs the heic extra: pip install pillow-heif")
    from pillow_heif import register_heif_opener

    register_heif_opener()
    return ("HEIF",)


def _in_8_bits(picture: Image.Image) -> Image.Image:
    """Pillow narrows deep colour itself, but would clip deep grey."""
    if not picture.mode.startswith(("I", "F")):
        return picture
    values = np.asarray(picture)
    scale = np.float32(255 if picture.mode == "F" else 255 / 65535)
    grey = Image.fromarray(np.nan_to_num(values * scale).round().clip(0, 255).astype(np.uint8))
    if "transparency" in picture.info:
        grey.putalpha(Image.fromarray(values != picture.info["transparency"]))
    return grey


def _in_srgb(picture: Image.Image, profile: bytes | None) -> Image.Image:
    plain = picture.convert("RGBA" if picture.has_transparency_data else "RGB")
    if not profile:
        return plain
    with suppress(OSError, ImageCms.PyCMSError):  # like any viewer, pass over a profile that does not fit
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if (source.profile.profile_description or "").startswith("sRGB IEC61966"):
            return plain
        mode = {"GRAY": "L", "CMYK": "CMYK"}.get(source.profile.xcolor_space.strip(), "RGB")
        if (mode == "CMYK") != (picture.mode == "CMYK") or (mode == "L" and picture.mode not in ("L", "LA")):
            return plain
        colours = (picture if mode == "CMYK" else plain).convert(mode)
        converted = ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB").apply(colours)
        if plain.mode == "RGBA":
            converted.putalpha(plain.getchannel("A"))
        return converted
    return plain
