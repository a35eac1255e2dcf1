"""From relative depth to a scene: the scale, offset and elevation that stand the objects upright on one floor."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from dcpp.geometry.camera import Camera
from dcpp.scenes.maps import interior

SAMPLE = 1200  # pixels whose normals are judged
ELEVATIONS = np.arange(0, 76, 1.5)
# What a map may hold, from 0 to 1, and the depth that this means if the farthest point is 1 + stretch times the nearest
KINDS: dict[str, Callable[[np.ndarray, float], np.ndarray]] = {
    "depth": lambda values, stretch: 1 + stretch * values,
    "inverse depth": lambda values, stretch: (1 + stretch) / (1 + stretch * values),
    "nearness": lambda values, stretch: 1 + stretch * (1 - values),
}
# The weights of a reading's costs, beside those of the floor and of slanted surfaces
SQUARENESS, PROPORTION, STEEPNESS, DOUBT = 0.3, 0.15, 0.8, 0.03
FLOOR_SLACK, SLANT_SLACK = 0.03, 0.1  # errors that cost half as much as any can: of the scene's size, and in radians


@dataclass(frozen=True, eq=False)
class Standing:
    depth: np.ndarray  # (H, W) along the camera's axis, in any unit; 0 on the background
    elevation: float
    kind: str  # what the map was found to hold


def stand(relative: np.ndarray, instances: np.ndarray, fov: float, elevation: float | None, likely: str) -> Standing:
    """``likely`` is the kind that the map is expected to be of. One that is true depth already stays so."""
    inside = instances > 0
    low, high = np.quantile(relative[inside], [0.002, 0.998])
    values = ((relative - low) / max(high - low, 1e-9)).clip(-0.02, 1.02)
    judge = _Judge(values, instances, fov, ELEVATIONS if elevation is None else np.array([elevation]))

    def best(trials: Sequence[tuple[str, float]]) -> tuple[float, float, str, float]:
        rows = [(*judge(KINDS[kind], stretch), kind, stretch) for kind, stretch in trials]
        return min((cost + DOUBT * (kind != likely), angle, kind, stretch) for cost, angle, kind, stretch in rows)

    stretches = np.geomspace(0.1, 8, 20) * min(np.tan(np.radians(fov) / 2), 1)
    _, _, kind, stretch = best(list(product(KINDS, stretches)))
    found = best([(kind, stretch * factor) for factor in np.geomspace(0.8, 1.25, 13)])
    if (own := float(high / low - 1)) < stretches[-1] and (given := best([("depth", own)]))[0] < found[0] + DOUBT:
        return Standing(relative * inside, given[1], "depth")
    _, angle, kind, stretch = found
    return Standing((KINDS[kind](values, stretch) * inside).astype(np.float32), angle, kind)


class _Judge:
    """How unlike furniture on a floor a depth map is, at the best of some elevations."""

    def __init__(self, values: np.ndarray, instances: np.ndarray, fov: float, elevations: np.ndarray) -> None:
        rays = Camera.orbit(0, 0, 1, fov, *instances.shape[::-1]).rays()
        self.elevations, angles = elevations, np.radians(elevations)
        self.ups = np.stack([0 * angles, np.cos(angles), np.sin(angles)])

        def sample(where: np.ndarray, count: int) -> tuple[np.ndarray, ...]:
            return tuple(np.random.default_rng(0).permutation(np.argwhere(where))[:count].T)

        reach = max(1, max(instances.shape) // 128)
        rows, columns = sample(interior(np.pad(instances, 1), reach)[1:-1, 1:-1], SAMPLE)
        around = rows + reach * np.array([[0], [0], [1], [-1]]), columns + reach * np.array([[1], [-1], [0], [0]])
        below = np.pad(instances[1:], ((0, 1), (0, 0)), constant_values=1)
        feet = [sample((instances == each) & (below == 0), 200) for each in np.unique(instances)[1:]]
        self.around, self.all = ((values[at], rays[at]) for at in (around, sample(instances > 0, SAMPLE)))
        self.feet = [(values[at], rays[at]) for at in feet if len(at[0])]
        self.owners = instances[rows, columns]

    def __call__(self, kind: Callable[[np.ndarray, float], np.ndarray], stretch: float) -> tuple[float, float]:
        def points(values: np.ndarray, rays: np.ndarray) -> np.ndarray:
            return kind(values, stretch)[..., None] * rays

        across, up, along = points(*self.all).std(axis=0) + 1e-9
        # A scene is about as deep as it is wide, and is seldom seen from far above.
        cost = PROPORTION * np.log(along / max(across, up)) ** 2 + STEEPNESS * (self.elevations / 90 - 0.2) ** 2
        if len(self.feet) > 1:  # the objects' lowest points are level, but for some whose feet are hidden
            lowest = np.stack([(points(*each) @ self.ups).min(axis=0) for each in self.feet])
            gaps = np.abs(lowest[:, None] - lowest) / (4 * max(across, up))
            cost += _robust(gaps, FLOOR_SLACK).sum(axis=(0, 1)) / (len(lowest) * max(len(lowest) - 1, 3))
        if len(self.owners):  # most surfaces are level or upright, and an object's sides meet at right angles
            right, left, down, top = points(*self.around)
            normals = np.cross(right - left, top - down)
            normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-30
            rise = np.abs(normals @ self.ups).clip(max=1)
            cost += _robust(np.minimum(rise, np.sqrt(1 - rise**2)), SLANT_SLACK).mean(axis=0)
            best = int(cost.argmin())
            flat = normals[:, 0] + 1j * (normals @ np.cross((1, 0, 0), self.ups[:, best]))
            turns = np.bincount(self.owners, (flat**4).real) + 1j * np.bincount(self.owners, (flat**4).imag)
            cost -= SQUARENESS * np.abs(turns).sum() / (np.abs(flat**4).sum() + 1e-9)
        return float(cost.min()), float(self.elevations[cost.argmin()])


def _robust(errors: np.ndarray, scale: float) -> np.ndarray:
    return errors / (errors + scale)
