"""The user's picture and maps. Imports nothing heavy, so that a wrong file is refused at once."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from dcpp.errors import InputError
from dcpp.geometry.camera import OBJAVERSE_FOV
from dcpp.inputs.pictures import read_fov, read_picture
from dcpp.scenes.maps import read_depth, read_instances
from dcpp.scenes.options import SceneOptions

PICTURE_SIDE = 4096


@dataclass(frozen=True, eq=False)
class Given:
    """What the files hold. A map that the user did not give is None."""

    path: Path
    picture: Image.Image
    fov: float
    depth: np.ndarray | None
    instances: np.ndarray | None


def read_given(path: Path, options: SceneOptions) -> Given:
    picture = read_picture(path)
    depth = read_depth(options.depth, picture.size) if options.depth else None
    instances = read_instances(options.instances, picture.size) if options.instances else None
    picture.thumbnail((PICTURE_SIDE, PICTURE_SIDE))
    if picture.mode == "RGBA" and not np.asarray(picture)[..., 3].any():
        raise InputError(f"{path} is wholly transparent. Give a picture that shows the objects.")
    return Given(path, picture, options.fov or read_fov(path) or OBJAVERSE_FOV, depth, instances)
