"""Antialiasing as both renderers do it: pixels beside an edge get four more rays."""

from dcpp.geometry.camera import Array

SUBPIXELS = ((-0.125, -0.375), (0.375, -0.125), (0.125, 0.375), (-0.375, 0.125))  # the rotated grid


def beside_edges(values: Array, step: float) -> Array:
    """(H, W) whether a pixel differs by more than ``step`` from one of its four neighbours."""
    down, across = abs(values[1:] - values[:-1]) > step, abs(values[:, 1:] - values[:, :-1]) > step
    edges = values < values  # all false, in the library of ``values``
    edges[1:] |= down
    edges[:-1] |= down
    edges[:, 1:] |= across
    edges[:, :-1] |= across
    return edges
