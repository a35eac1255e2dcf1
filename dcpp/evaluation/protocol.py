"""The GSO protocol of DreamComposer++: its cameras, which views are inputs, and the figures that the paper reports."""

from dataclasses import dataclass

from dcpp.geometry.camera import OBJAVERSE_FOV, Camera

RING = 16
SIZE = 256
DISTANCE = 1.5
FOV = OBJAVERSE_FOV
PUBLISHED_ELEVATION = 30.0
INPUT_ORDER = (0, 8, 4, 12, 2, 10, 6, 14)

# PSNR, SSIM and LPIPS of DC-Zero-1-to-3 on all thirty objects, by elevation and number of inputs
PAPER: dict[float, dict[int, tuple[float, float, float]]] = {
    0: {
        2: (20.38, 0.826, 0.159),
        3: (23.68, 0.869, 0.108),
        4: (25.25, 0.888, 0.088),
        5: (26.10, 0.897, 0.081),
        6: (26.99, 0.907, 0.074),
    },
    15: {
        2: (22.33, 0.847, 0.125),
        3: (24.56, 0.875, 0.098),
        4: (25.85, 0.891, 0.083),
        5: (26.62, 0.899, 0.078),
        6: (27.39, 0.907, 0.072),
    },
    30: {
        2: (22.42, 0.845, 0.124),
        3: (24.27, 0.867, 0.102),
        4: (25.63, 0.885, 0.086),
        5: (26.52, 0.895, 0.079),
        6: (27.26, 0.903, 0.073),
    },
}


def ring(elevation: float) -> list[Camera]:
    return [Camera.orbit(360 * index / RING, elevation, DISTANCE, FOV, SIZE) for index in range(RING)]


@dataclass(frozen=True)
class Case:
    """A number of inputs, on the ring at one elevation."""

    count: int
    elevation: float

    @property
    def inputs(self) -> list[int]:
        return sorted(INPUT_ORDER[: self.count])

    @property
    def targets(self) -> list[int]:
        """The views that are scored: all but the inputs. The odd-numbered ones are among them in every case."""
        return [index for index in range(RING) if index not in self.inputs]

    def nearest_input(self, target: int) -> int:
        """Of two that are equally near, the one with the lower number."""
        return min(self.inputs, key=lambda index: min((index - target) % RING, (target - index) % RING))

    @property
    def paper(self) -> dict[str, float] | None:
        row = PAPER.get(self.elevation, {}).get(self.count)
        return None if row is None else dict(zip(("psnr", "ssim", "lpips"), row, strict=True))
