"""From the user's picture and maps to a scene with a camera. Only estimating a missing map imports torch."""

from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy import ndimage

from dcpp.data.render import Render
from dcpp.errors import InputError
from dcpp.geometry.camera import Camera
from dcpp.inputs.pictures import border_of, to_rgba
from dcpp.outputs.layout import ESTIMATED
from dcpp.progress import Stopwatch
from dcpp.scenes.floor import stand
from dcpp.scenes.given import Given
from dcpp.scenes.maps import aligned, picked
from dcpp.scenes.options import SceneOptions
from dcpp.scenes.solids import seen_points

MAP_SIDE = 512  # depth and instances are worked on at no more than this
PLAIN = 6  # of 255: how far the pixels of a plain backdrop differ
BACKGROUND = 0.02  # a picture or depth map with less than this share of background does not tell the foreground


@dataclass(frozen=True, eq=False)
class Staged:
    """With an exact camera the frame is the user's; otherwise the objects' middle is the origin."""

    scene: Render
    picture: np.ndarray  # (H, W, 4) the objects, cut out at the picture's own size
    estimated: dict[str, np.ndarray]  # the maps that models made
    notes: list[str]

    def picture_for(self, size: int) -> np.ndarray:
        """The picture, reduced if views of ``size`` would skip its pixels."""
        return np.asarray(Image.fromarray(self.picture).reduce(max(1, max(self.picture.shape) // (2 * size))))


def stage_scene(given: Given, options: SceneOptions, device: str, run: Stopwatch) -> Staged:
    small = given.picture.copy()
    small.thumbnail((MAP_SIDE, MAP_SIDE), Image.Resampling.BOX)
    depth, likely, estimated = given.depth, "depth", {}
    on_white = Image.alpha_composite(Image.new("RGBA", small.size, "white"), small.convert("RGBA")).convert("RGB")
    if depth is None:
        run.stage("estimating the depth")
        from dcpp.scenes.estimate import estimate_depth

        depth, likely = estimate_depth(on_white, options.depth_model, device)
        estimated["depth"] = depth
    if given.instances is None:
        run.stage("finding the objects")
        from dcpp.scenes.estimate import estimate_instances

        estimated["instances"] = estimate_instances(on_white, _foreground(small, depth), options.segmenter, device)
        if not estimated["instances"].any():
            raise InputError(f"No object was found in {given.path}. Mark the objects in a file for --instances.")
    instances = picked(estimated["instances"] if given.instances is None else given.instances, small.size)
    true = given.depth is not None and options.exact and _is_distance(depth, instances, options.distance or 0)
    depth, instances = aligned(depth, instances, blurred=given.depth is None)
    if not instances.any():
        raise InputError(f"{options.depth} has no depth on any object. Check that it is of the same picture.")

    advice = f"SAM found the objects. Check them in {ESTIMATED['instances']}; a mended copy serves as --instances."
    notes = [advice] if given.instances is None else []
    if true:
        camera = Camera.orbit(0, options.elevation or 0, options.distance or 0, given.fov, *small.size)
        scene = Render(to_rgba(small), depth, instances, camera)
    else:
        standing = stand(depth, instances, given.fov, options.elevation, likely)
        camera = Camera.orbit(0, standing.elevation, 1, given.fov, *small.size)
        scene = _placed(Render(to_rgba(small), standing.depth, instances, camera), options)
        if options.exact and options.depth:
            notes.append(f"{options.depth.name} does not hold distances near --distance, so it is taken as relative.")
        notes.append(
            f"{instances.max()} objects, from {standing.kind} at elevation {standing.elevation:.0f}"
            f"{' (estimated)' * (options.elevation is None)} through a lens of {given.fov:.0f} degrees."
        )
    fine = picked(given.instances if given.instances is not None else instances, given.picture.size)
    near = picked(ndimage.maximum_filter(instances > 0, 3), given.picture.size)
    picture = _cut_out(given.picture, fine * near, near)
    rgba = np.asarray(Image.fromarray(picture).resize(small.size, Image.Resampling.BOX))
    return Staged(Render(rgba, scene.depth, instances, scene.camera), picture, estimated, notes)


def _foreground(picture: Image.Image, depth: np.ndarray) -> np.ndarray | None:
    """(H, W) as the picture's alpha, the depth map or a plain backdrop tells it."""
    rgba = to_rgba(picture)
    differs = np.abs(rgba - np.median(border_of(rgba), axis=0)).max(axis=2) > PLAIN
    masks = [rgba[..., 3] > 127, picked(depth, picture.size) > 0, *[differs] * bool(border_of(differs).mean() < 0.1)]
    return next((mask for mask in masks if 0 < mask.mean() < 1 - BACKGROUND), None)


def _is_distance(depth: np.ndarray, instances: np.ndarray, distance: float) -> bool:
    """Whether the map can be in the unit of the camera's ``distance``; one from 0 to 1 seldom is."""
    values = picked(depth, instances.shape[::-1])[instances > 0]
    values = values[values > 0]
    return not len(values) or (1 / 4 < np.median(values) / distance < 4 and not values.max() <= 1 < distance / 1.25)


def _placed(scene: Render, options: SceneOptions) -> Render:
    """A scene of any scale with its middle at the origin, or for an exact camera as far away as the origin."""
    at, points = scene.camera, seen_points(scene)
    low, high = np.quantile(points, [0.002, 0.998], axis=0)
    middle = (low + high) / 2 - at.position
    if options.exact:
        scale = (options.distance or 1) / float(middle @ at.forward)
        camera = at.moved(np.eye(3), scale=options.distance or 1)
    else:
        size = max(float((high - low).max()), 1e-3 * float(np.linalg.norm(middle)))
        scale = options.distance / float(np.linalg.norm(middle)) if options.distance else 1 / size
        camera = at.moved(np.eye(3), -scale * (low + high) / 2, scale)
    return Render(scene.rgba, scale * scene.depth, scene.instances, camera)


def _cut_out(picture: Image.Image, instances: np.ndarray, near: np.ndarray) -> np.ndarray:
    """(H, W, 4). An opaque picture's outline is mixed with its backdrop, and takes the colour from just inside."""
    rgba, inside = np.array(picture.convert("RGBA")), instances > 0
    if rgba[..., 3].min() < 128:
        rgba[..., 3] *= near
    else:
        core = ndimage.minimum_filter(inside, 3)
        rim = np.nonzero(inside & ~core)
        for shift in ((1, 1), (1, -1), (-1, 1), (-1, -1), (0, 1), (0, -1), (1, 0), (-1, 0)):
            beside = tuple((at + by).clip(0, count - 1) for at, by, count in zip(rim, shift, core.shape, strict=True))
            rgba[rim] = np.where(core[beside][:, None], rgba[beside], rgba[rim])
        rgba[..., 3] = 255 * inside
    return to_rgba(Image.fromarray(rgba))
