"""Instances by SAM and depth by a monocular model, for a picture that comes without them. Imports transformers."""

from typing import Any

import numpy as np
import torch
from PIL import Image
from scipy import ndimage
from torch.nn import functional
from transformers import AutoModelForDepthEstimation, SamModel, SamProcessor
from transformers.models.auto.image_processing_auto import AutoImageProcessor
from transformers.utils import logging

from dcpp.devices import chosen_device
from dcpp.errors import InputError
from dcpp.geometry.outline import spread
from dcpp.inputs.pictures import border_of
from dcpp.progress import show_downloads

# About so many prompts, and the least score and stability of a mask; by whether the foreground is known.
# In a photo SAM is sure only of parts, and a doubtful mask of a whole object is better than a hole.
PROMPTING = {True: (64, 0.8, 0.8), False: (100, 0.75, 0.55)}
HANGING = 0.35  # of the picture's height: what ends above this does not stand on the floor
LEAST_AREA = 0.002  # of the picture
WALL = 0.12  # a mask that runs along more of the border is a wall or the floor
TAKEN = 0.3  # a mask with more of it in larger ones is a part of those


@torch.inference_mode()
def estimate_depth(picture: Image.Image, name: str, device: str) -> tuple[np.ndarray, str]:
    """(H, W) positive values, and what the model says that they are."""
    processor, model = _loaded(AutoImageProcessor, AutoModelForDepthEstimation, name, "--depth-model", "--depth")
    device = chosen_device(device, suits_mps=True)
    output = model.to(device)(**processor(picture, return_tensors="pt").to(device))
    values = processor.post_process_depth_estimation(output, [picture.size[::-1]])[0]["predicted_depth"]
    values = values.float().cpu().numpy()
    inverse = model.config.model_type in ("dpt", "depth_anything")
    inverse &= getattr(model.config, "depth_estimation_type", "relative") == "relative"
    values = values.clip(min=0) / max(float(values.max()), 1e-30)
    return values.clip(min=1e-6), "inverse depth" if inverse else "depth"


@torch.inference_mode()
def estimate_instances(picture: Image.Image, foreground: np.ndarray | None, name: str, device: str) -> np.ndarray:
    """(H, W) uint8, the largest object first. A known ``foreground`` (H, W) is shared out whole."""
    processor, model = _loaded(SamProcessor, SamModel, name, "--segmenter", "--instances")
    inputs, device = processor(picture, return_tensors="pt"), chosen_device(device, suits_mps=True)
    embedding = model.to(device).get_image_embeddings(inputs["pixel_values"].to(device))
    where = np.ones(picture.size[::-1], bool) if foreground is None else foreground
    prompts, score, stability = PROMPTING[foreground is not None]
    step = max(1, round((where.sum() / prompts) ** 0.5))
    points = step * np.argwhere(where[step // 2 :: step, step // 2 :: step])[:, ::-1] + step // 2
    scale, masks = inputs["pixel_values"].shape[-1] / max(picture.size), []
    for start in range(0, len(points), 16):
        some = torch.tensor(scale * points[start : start + 16], dtype=torch.float32, device=device)
        output = model(image_embeddings=embedding, input_points=some[None, :, None])
        logits = output.pred_masks[0][output.iou_scores[0] > score]
        logits = logits[(logits > 1).sum(dim=(1, 2)) > stability * (logits > -1).sum(dim=(1, 2))]
        logits = functional.interpolate(logits[:, None], max(picture.size), mode="bilinear")
        masks += list((logits[:, 0, : picture.height, : picture.width] > 0).cpu().numpy())
    return objects_among(masks, where.shape, foreground)


def objects_among(masks: list[np.ndarray], shape: tuple[int, ...], foreground: np.ndarray | None) -> np.ndarray:
    """Masks of parts, objects, groups and walls become instances: the largest that are neither groups nor walls."""
    if foreground is None:
        rooms = [mask for mask in masks if border_of(mask).mean() > WALL or mask[:2].mean() > WALL / 2]
        room = np.any([np.zeros(shape, bool), *(mask for mask in rooms if mask.mean() < 0.7)], axis=0)
        masks = [mask for mask in masks if room[mask].sum() < mask.sum() / 2 and border_of(mask).mean() <= WALL]
    else:
        masks = [mask & foreground for mask in masks if (mask & foreground).sum() > 0.7 * mask.sum()]
    masks = [mask for mask in masks if mask.mean() > LEAST_AREA]
    instances = np.zeros(shape, np.uint8)
    for mask in sorted(masks, key=lambda mask: (_is_group(mask), -mask.sum())):
        if np.mean(instances[mask] > 0) < TAKEN and instances.max() < 255:
            instances[mask & (instances == 0)] = instances.max() + 1
    if foreground is None:
        foreground = _standing(instances > 0)
    if not instances.any():
        return foreground.astype(np.uint8)
    owners = spread(instances, instances > 0) * foreground
    return np.searchsorted(np.union1d(owners, 0), owners).astype(np.uint8)


def _standing(found: np.ndarray) -> np.ndarray:
    """(H, W) with the seams between masks closed, and without what hangs on a wall."""
    pieces, _ = ndimage.label(ndimage.grey_closing(found, 3))
    return (pieces > 0) & np.isin(pieces, pieces[round(HANGING * len(found)) :])


def _is_group(mask: np.ndarray) -> bool:
    """Whether much of it lies apart from its largest piece."""
    sizes = np.bincount(ndimage.label(mask)[0].ravel())[1:]
    return bool(sizes.max() < 0.85 * sizes.sum())


def _loaded(processor: Any, model: Any, name: str, flag: str, instead: str) -> tuple[Any, Any]:
    logging.disable_progress_bar()
    show_downloads()
    try:
        loaded, report = model.from_pretrained(name, output_loading_info=True, trust_remote_code=False)
        if report["missing_keys"]:
            raise ValueError("its weights are of another kind of model")
        return processor.from_pretrained(name, trust_remote_code=False), loaded.eval()
    except Exception as error:  # the hub, the files and each kind of model have their own
        cause = (str(error) or type(error).__name__).strip().splitlines()[0][:100]
        raise InputError(
            f"{flag} {name} cannot be loaded ({cause}).\nGive a file with {instead}, or another hub name or folder."
        ) from error
