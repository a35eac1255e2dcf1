"""What a small network makes of the pictures, before any geometry is solved. It runs in NumPy."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import dcpp_models
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from safetensors.numpy import load_file
from scipy.special import log_softmax

from dcpp.calibration import network
from dcpp.calibration.sketches import Sketch


@dataclass(frozen=True, eq=False)
class Guess:
    """For each view: its elevation, its nearness, its origin (2,) and the logarithm of its span, as in ``Rig``."""

    values: np.ndarray  # (V, 5)
    errors: np.ndarray  # (V, 5) the mean error to expect
    level: np.ndarray  # (V,) log-odds that the elevation is exactly 0
    drawn: np.ndarray  # (V,) log-odds that there is no perspective either


@dataclass(frozen=True, eq=False)
class Impression:
    """The network's features of some views and, first on every axis, of their mirror images."""

    views: np.ndarray  # (2, V, C)
    pairs: np.ndarray  # (2, V, V, C)

    @classmethod
    def of(cls, sketches: Sequence[Sketch]) -> "Impression":
        order = np.argsort([sketch.checksum for sketch in sketches])  # rounding depends on the place in a batch
        squares = np.stack([sketches[index].square for index in order]) / np.float32(255)
        aspects = np.log([[sketches[index].aspect for index in order]] * 2, dtype=np.float32).clip(-3.9, 3.9)
        return cls(*network.look(_layer, np.stack([squares, squares[:, :, ::-1]]), aspects))[np.argsort(order).tolist()]

    def __getitem__(self, chosen: Sequence[int]) -> "Impression":
        return Impression(self.views[:, chosen], self.pairs[:, chosen][:, :, chosen])

    def turns(self) -> np.ndarray:
        """(V, V, TURNS) the log-probability that the second view lies so many eighths of a turn on from the first."""
        own, mirrored = network.turn_logits(_layer, self.pairs)
        back = -np.arange(network.TURNS)
        logits = (own + mirrored[..., back]) / 2
        return np.asarray(log_softmax((logits + logits.swapaxes(0, 1)[..., back]) / 2, axis=-1))

    def guess(self, azimuths: np.ndarray, heard: np.ndarray) -> Guess:
        """Only the views that are ``heard`` (V,) inform the others."""
        turn = np.radians(azimuths - azimuths[:, None]) * [[[1]], [[-1]]]
        turns = np.stack([np.cos(turn), np.sin(turn), np.cos(2 * turn), np.sin(2 * turn)], axis=-1)
        shares = heard * (1 - np.eye(len(azimuths)))
        shares /= shares.sum(axis=1, keepdims=True).clip(min=1)
        both = network.answers(_layer, self.views, self.pairs, turns, shares)
        both[1, :, network.ORIGIN.start] *= -1
        said = both.mean(axis=0)
        values, errors = said[:, network.VALUES] * network.UNITS, np.exp(said[:, network.LOG_ERRORS]) * network.UNITS
        return Guess(values, errors, said[:, network.LEVEL], said[:, network.DRAWN])


@cache
def _weights() -> dict[str, np.ndarray]:
    stored = load_file(dcpp_models.FOLDER / "cameras.safetensors")
    return {name: values.astype(np.float32) for name, values in stored.items()}


def _layer(name: str, x: np.ndarray) -> np.ndarray:
    weight, bias = _weights()[f"{name}.weight"], _weights()[f"{name}.bias"]
    if name in network.CONVOLUTIONS:
        *_, kernel, stride = network.CONVOLUTIONS[name]
        windows = sliding_window_view(np.pad(x, ((0, 0), (1, 1), (1, 1), (0, 0))), (kernel, kernel), axis=(1, 2))
        return np.tensordot(windows[:, ::stride, ::stride], weight, axes=((4, 5, 3), (2, 3, 1))) + bias
    return np.asarray(x @ weight.T + bias)
