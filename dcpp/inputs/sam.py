"""Cutting out with Segment Anything (Kirillov et al. 2023), prompted by a box. Imports torch and transformers."""

from collections.abc import Callable

import numpy as np
import torch
from PIL import Image
from scipy import ndimage
from transformers import SamModel, SamProcessor
from transformers.utils import logging

from dcpp.errors import DcppError
from dcpp.inputs.cutout import Box, bounds_of, grown
from dcpp.inputs.pictures import border_of
from dcpp.progress import show_downloads

MODEL = "facebook/sam-vit-base"  # Apache-2.0
_INSET = 0.05  # of the box that stands for "whatever is in the middle"
_POINTS = ((0.5, 0.5), (0.5, 0.65), (0.6, 0.5), (0.4, 0.5), (0.5, 0.35))
_WALL, _SURROUNDING = 0.05, 0.5  # shares of the border: a mask beyond the second is all that is not the object
_ROUNDS = 2
_EDGE = 2.0  # the logits across which the mask goes from clear to opaque

Prompter = Callable[[Box, tuple[float, float] | None], np.ndarray]


class Sam:
    """The model, loaded from the hub or its cache."""

    def __init__(self) -> None:
        logging.disable_progress_bar()
        show_downloads()
        try:
            self._processor = SamProcessor.from_pretrained(MODEL)
            self._model = SamModel.from_pretrained(MODEL, use_safetensors=True).eval()
        except OSError as error:
            raise DcppError(
                f"Cutting out a photo needs the model {MODEL}, which could not be fetched. "
                "Connect to the network once, or give mask files with --masks."
            ) from error

    def mask(self, picture: Image.Image, box: Box | None) -> Image.Image:
        """A grey picture, white on the object in ``box``, or on the one in the middle."""
        prompt = self._prompter(picture)
        logits = _in_middle(prompt, picture.size) if box is None else prompt(box, None)
        return _matte(logits, box)

    @torch.inference_mode()
    def _prompter(self, picture: Image.Image) -> Prompter:
        """From a box and a point on the object to logits (H, W). The picture is encoded once, here."""
        inputs = self._processor(picture, return_tensors="pt")
        embedding = self._model.get_image_embeddings(inputs["pixel_values"])
        sizes = inputs["original_sizes"], inputs["reshaped_input_sizes"]
        scale = float(sizes[1].max() / sizes[0].max())

        @torch.inference_mode()
        def prompt(box: Box, point: tuple[float, float] | None) -> np.ndarray:
            boxes = scale * torch.tensor([[box]], dtype=torch.float32)
            points = None if point is None else scale * torch.tensor([[[point]]], dtype=torch.float32)
            output = self._model(
                image_embeddings=embedding, input_boxes=boxes, input_points=points, multimask_output=False
            )
            return self._processor.post_process_masks(output.pred_masks, *sizes, binarize=False)[0][0, 0].numpy()

        return prompt


def _in_middle(prompt: Prompter, size: tuple[int, int]) -> np.ndarray:
    """What a point near the middle finds. One that misses finds the wall, which runs along the picture's border."""
    tried = []
    for x, y in _POINTS:
        logits = _at(prompt, size, (x * size[0], y * size[1]))
        tried.append((border_of(logits > 0).mean() if (logits > 0).any() else 1.0, logits))
        if tried[-1][0] < _WALL:
            break
    share, logits = min(tried, key=lambda each: each[0])
    return logits if share <= _SURROUNDING else np.full_like(logits, -_EDGE)


def _at(prompt: Prompter, size: tuple[int, int], point: tuple[float, float]) -> np.ndarray:
    """A loose box finds the object with scraps of background. The box round what it found is a better prompt."""
    width, height = size
    logits = prompt((_INSET * width, _INSET * height, (1 - _INSET) * width, (1 - _INSET) * height), point)
    for _ in range(_ROUNDS):
        found = logits > 0
        labels, count = ndimage.label(~found if border_of(found).mean() > _SURROUNDING else found)
        if count:
            logits = prompt(bounds_of(labels == np.bincount(labels.ravel())[1:].argmax() + 1), None)
    return logits


def _matte(logits: np.ndarray, box: Box | None) -> Image.Image:
    """Soft at the outline only, and without the crumbs and pinholes that the model leaves."""
    solid = logits > 0
    if box is not None:
        left, top, right, bottom = grown(box, 0.02 * max(solid.shape), solid.shape[::-1])
        within = np.zeros_like(solid)
        within[top:bottom, left:right] = True
        solid &= within
    area = solid.sum()
    solid = _without_small(solid, 0.03 * area)
    solid = ~_without_small(~solid, 0.002 * area)
    soft = np.clip(0.5 + logits / _EDGE, 0, 1)
    alpha = np.clip(soft, ndimage.minimum_filter(solid, 3), ndimage.maximum_filter(solid, 3))
    return Image.fromarray((255 * alpha).round().astype(np.uint8))


def _without_small(mask: np.ndarray, area: float) -> np.ndarray:
    labels, _ = ndimage.label(mask)
    return mask & (np.bincount(labels.ravel()) >= area)[labels]
