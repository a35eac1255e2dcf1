"""Scores of one picture against another."""

import math

import numpy as np
import skimage

PERFECT_PSNR = 100.0  # stands for infinity, which JSON lacks and which would swallow a mean


def on_white(rgba: np.ndarray) -> np.ndarray:
    """(H, W, 3) float32 in [0, 1], from (H, W, 4) uint8 with straight alpha."""
    values = rgba.astype(np.float32) / 255
    return 1 + (values[..., :3] - 1) * values[..., 3:]


def psnr(a: np.ndarray, b: np.ndarray) -> float:
    """Decibels, for values in [0, 1]."""
    error = float(np.square(a - b).mean(dtype=np.float64))
    return min(-10 * math.log10(error), PERFECT_PSNR) if error else PERFECT_PSNR


def ssim(a: np.ndarray, b: np.ndarray) -> float:
    """scikit-image's default, a plain 7 x 7 window, for (H, W, 3) in [0, 1]."""
    return float(skimage.metrics.structural_similarity(a, b, channel_axis=-1, data_range=1))


def overlap(a: np.ndarray, b: np.ndarray) -> float:
    """Intersection over union of two boolean arrays; 0 if both are empty."""
    return int(np.count_nonzero(a & b)) / max(int(np.count_nonzero(a | b)), 1)


def outline_iou(a: np.ndarray, b: np.ndarray) -> float:
    """The overlap of the silhouettes of two (H, W, 4) uint8 pictures."""
    return overlap(a[..., 3] > 127, b[..., 3] > 127)
