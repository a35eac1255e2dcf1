"""The inputs of the cases, and the unit of time. Run as a process of its own, which keeps the timing one small.

python -m dcpp.timing.materials DEVICE FOLDER...
"""

import json
import platform
import sys
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from statistics import median

import numpy as np
import torch
from PIL import Image, ImageDraw

from dcpp.data.objects import Objects
from dcpp.data.render import MeshRenderer
from dcpp.data.scenes import compose
from dcpp.devices import chosen_device
from dcpp.errors import InputError
from dcpp.evaluation import protocol
from dcpp.geometry.camera import Camera
from dcpp.outputs.transforms import write_png, write_transforms

SEED = 4
SHARPEST = 1400  # pixels; a larger picture is enlarged from this
UNIT_SIDE = 2048
RECIPE = "steps = 3\nwindow = 4\nvalidation_objects = 1\nbfloat16 = false\n"


@cache
def _figure() -> MeshRenderer:
    return MeshRenderer(Objects().draw(np.random.default_rng(SEED), character=True))


@cache
def _picture(azimuth: float, size: str) -> Image.Image:
    width, height = map(int, size.split("x"))
    shrink = max(1, max(width, height) / SHARPEST)
    camera = Camera.orbit(azimuth, 0, 4.6, 15, round(width / shrink), round(height / shrink))
    return Image.fromarray(_figure().render(camera).rgba).resize((width, height))


def ring(folder: Path, count: str, size: str) -> None:
    for index in range(int(count)):
        write_png(folder / f"{index:03d}.png", np.asarray(_picture(360 * index / int(count), size)))


def photos(folder: Path, count: str, size: str) -> None:
    for index in range(int(count)):
        picture = _picture(360 * index / int(count), size)
        flat = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture)
        flat.convert("RGB").save(folder / f"{index:03d}.jpg", quality=92)


def posed(folder: Path) -> None:
    write_transforms(folder, map(_figure().render, protocol.ring(protocol.PUBLISHED_ELEVATION)))


def painted(folder: Path) -> None:
    picture = _picture(0, "1024x1024").copy()
    ImageDraw.Draw(picture).circle((512, 512), 30, "magenta")
    write_png(folder / "front.png", np.asarray(picture))


def room(folder: Path) -> None:
    random = np.random.default_rng(SEED)
    scene = compose(random)
    made = MeshRenderer(scene.parts).render(scene.camera(random, 512))
    write_png(folder / "picture.png", made.rgba)
    write_png(folder / "instances.png", made.instances.astype(np.uint8))
    np.save(folder / "depth.npy", made.depth)


def shelf(folder: Path) -> None:
    for name in ("first", "second"):
        ring(folder / name, "2", "1024x1024")


def recipe(folder: Path) -> None:
    (folder / "short.toml").write_text(RECIPE)


MAKERS: tuple[Callable[..., None], ...] = (ring, photos, posed, painted, room, shelf, recipe)


def make(folder: Path) -> None:
    """The folder's name is that of its maker, and then the maker's arguments: ``ring-2-512x512``."""
    kind, *arguments = folder.name.split("-")
    folder.mkdir(parents=True)
    next(maker for maker in MAKERS if maker.__name__ == kind)(folder, *arguments)


def machine(device: str) -> dict[str, object]:
    """What the figures depend on. The unit is the CPU time of one large float32 matrix product on one thread."""
    threads, device = torch.get_num_threads(), chosen_device(device, suits_mps=True)
    torch.set_num_threads(1)
    matrix, product, seconds = torch.rand(UNIT_SIDE, UNIT_SIDE), torch.zeros(UNIT_SIDE, UNIT_SIDE), []
    for _ in range(5):
        start = time.process_time()
        torch.matmul(matrix, matrix, out=product)
        seconds.append(time.process_time() - start)
    about = {"system": f"{platform.system()} {platform.machine()}", "torch": torch.__version__}
    return about | {"device": device, "threads": threads, "unit_seconds": round(median(seconds), 4)}


if __name__ == "__main__":
    try:
        print(json.dumps(machine(sys.argv[1])))
    except InputError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
    for name in sys.argv[2:]:
        make(Path(name))
