"""Pictures to and from a backbone's tensors."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from dcpp.errors import DcppError
from dcpp.geometry.view import Hint

BACKGROUND_REACH = 0.08  # of the picture's side: so far from a lifted outline, the background is certain
WHITE = (0.03, 0.12)  # how far from white a generated pixel is still backdrop, and from where it is wholly object


def as_tensor(pictures: Sequence[np.ndarray], device: torch.device | str = "cpu") -> Tensor:
    """(N, 4, S, S) from -1 to 1, the colour on white and alpha, from RGBA pictures (S, S, 4)."""
    colour, alpha = (torch.from_numpy(np.stack(pictures)).to(device).permute(0, 3, 1, 2) / 255).split(3, dim=1)
    return (2 * torch.cat([1 + (colour - 1) * alpha, alpha], dim=1) - 1).contiguous()


def as_rgba(pictures: Tensor, hints: Sequence[Hint] = ()) -> list[np.ndarray]:
    """RGBA pictures that, on white, look as ``pictures`` (N, 3 or 4, S, S) do, but for a faint haze.

    Without alpha, white paint looks like the backdrop. It stays where the ``hints`` say that an input saw the object.
    """
    values = pictures.float().permute(0, 2, 3, 1).cpu().numpy()
    if not np.isfinite(values).all():
        raise DcppError("The backbone's output is not finite. Check its weights file; on a GPU, try --device cpu.")
    values = (values / 2 + 0.5).clip(0, 1)
    if values.shape[-1] == 4:
        return [_straight(each[..., :3], each[..., 3]) for each in values]
    seen = [hint.rgba[..., 3] / 255 * (hint.confidence > 0.5) for hint in hints] or np.zeros(len(values))
    return [_straight(each, np.maximum(_keyed(each), known)) for each, known in zip(values, seen, strict=True)]


def with_background(confidence: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """(S, S) a hint's confidence, continued over the background: as sure as the outline beside it, and surer away."""
    away, nearest = ndimage.distance_transform_edt(alpha < 128, return_indices=True)
    return np.maximum(confidence[tuple(nearest)], (away / (BACKGROUND_REACH * len(alpha))).clip(0, 1), dtype=np.float32)


def _keyed(colour: np.ndarray) -> np.ndarray:
    """(S, S) alpha of an object on white. White that the object encloses is backdrop only if it is quite pure."""
    darkness = 1 - colour.min(axis=-1)
    alpha = ((darkness - WHITE[0]) / (WHITE[1] - WHITE[0])).clip(0, 1)
    enclosed = ndimage.binary_fill_holes(alpha > 0.5) & ndimage.binary_erosion(darkness > WHITE[0] / 2, iterations=2)
    return np.maximum(alpha, enclosed)


def _straight(on_white: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    darkness = 1 - on_white
    alpha = np.maximum(alpha, darkness.max(axis=-1))
    alpha = (alpha * (alpha > WHITE[0]))[..., None]
    return (np.concatenate([1 - (darkness / np.maximum(alpha, 1e-6)).clip(0, 1), alpha], axis=-1) * 255 + 0.5).astype(
        np.uint8
    )
