"""The prior's network, written once for NumPy, which runs it, and for torch, which trains it.

A ``Layer`` applies the named convolution or matrix to an array whose last axis holds the channels.
"""

from collections.abc import Callable
from typing import Any

SIDE, RIM = 64, 2  # pixels: an object's box is stretched to a square, with a clear rim
TURNS = 8  # classes of the azimuth from one view to another
# What is estimated for each view. The origin and the span are those of ``Guess``.
ELEVATION, NEARNESS, ORIGIN, LOG_SPAN = 0, 1, slice(2, 4), 4
UNITS = (20.0, 0.3, 0.05, 0.05, 0.15)
VALUES, LOG_ERRORS, LEVEL, DRAWN = slice(0, 5), slice(5, 10), 10, 11

CONVOLUTIONS = {  # inputs, outputs, kernel, stride
    "stem": (4, 16, 4, 2),
    "down1": (16, 32, 3, 2),
    "block1": (32, 32, 3, 1),
    "down2": (32, 48, 3, 2),
    "block2": (48, 48, 3, 1),
    "down3": (48, 48, 3, 2),
}
MATRICES = {  # inputs, outputs
    "aspect": (1, 32),
    "squeeze": (48, 24),
    "view": (384, 80),
    "match": (48, 16),
    "first": (80, 64),
    "second": (80, 64),
    "likeness": (128, 64),
    "relation": (64, 48),
    "turns": (48, TURNS),
    "message": (64, 48),
    "turn": (4, 48),
    "own": (80, 48),
    "heard": (48, 48),
    "own_again": (48, 48),
    "heard_again": (48, 48),
    "answer": (48, 12),
}

Array = Any  # of NumPy or torch
Layer = Callable[[str, Array], Array]


def look(layer: Layer, squares: Array, log_aspects: Array) -> tuple[Array, Array]:
    """Features of each view (B, V, 80) and each pair (B, V, V, 64), from premultiplied RGBA (B, V, SIDE, SIDE, 4)."""
    sets, count = squares.shape[:2]
    x = _relu(layer("stem", squares.reshape(-1, SIDE, SIDE, 4)))
    x = _relu(layer("down1", x) + layer("aspect", log_aspects.reshape(-1, 1, 1, 1)))
    x = _relu(layer("down2", x + _relu(layer("block1", x))))
    x = x + _relu(layer("block2", x))
    views = _relu(layer("view", layer("squeeze", _relu(layer("down3", x))).reshape(sets, count, -1)))
    # How alike each column of one view is to each of the other, in their upper and their lower halves.
    marks = layer("match", x)
    marks = marks / ((marks * marks).sum(-1)[..., None] + 1e-3) ** 0.5
    columns = marks.reshape(sets, count, 2, 4, 8, 16).swapaxes(3, 4).reshape(sets, count, 2, 8, 64)
    likeness = (columns[:, :, None] @ columns[:, None].swapaxes(-1, -2)).reshape(sets, count, count, -1) / 2
    pairs = layer("first", views)[:, :, None] + layer("second", views)[:, None] + layer("likeness", likeness)
    return views, _relu(pairs)


def turn_logits(layer: Layer, pairs: Array) -> Array:
    """(..., V, V, TURNS) of how far the second view of each pair lies on from the first."""
    return layer("turns", _relu(layer("relation", pairs)))


def answers(layer: Layer, views: Array, pairs: Array, turns: Array, shares: Array) -> Array:
    """(..., V, 12). Each view hears the others by ``shares`` (..., V, V), and knows their ``turns`` (..., V, V, 4).

    Those are the cosine and sine of the difference in azimuth, then of twice that.
    """
    messages = _relu(layer("message", pairs) + layer("turn", turns))
    x = _relu(layer("own", views) + layer("heard", (shares[..., None] * messages).sum(-2)))
    return layer("answer", x + _relu(layer("own_again", x) + layer("heard_again", shares @ x)))


def _relu(x: Array) -> Array:
    return x.relu() if hasattr(x, "relu") else x.clip(min=0)
