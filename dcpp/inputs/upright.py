"""The up direction of a world that another tool made, found from its cameras."""

import numpy as np

_X, _Y, _Z = np.eye(3)
_MOST_ROLL = 0.3  # the sine beyond which cameras were not held level, and say nothing of up


def up_direction(poses: np.ndarray) -> np.ndarray:
    """(3,) from camera-to-world matrices (N, 4, 4). An axis of the world is preferred if it fits about as well.

    Cameras are held level, so up is at right angles to all their x axes.
    """
    rights, ups = poses[:, :3, 0], poses[:, :3, 1]
    mean_up = ups.mean(axis=0)

    def roll(up: np.ndarray) -> float:
        return float(np.sqrt(np.mean((rights @ up) ** 2)))

    # The mean of the cameras' own up settles what their x axes leave open, as with a front and a back.
    spreads, directions = np.linalg.eigh(rights.T @ rights / len(poses))
    free = directions[:, spreads <= spreads[0] + 0.02]
    best = free @ (free.T @ mean_up)
    best = best / np.linalg.norm(best) if np.linalg.norm(best) > 1e-6 else directions[:, 0]
    if roll(best) > _MOST_ROLL:
        return _Y
    for axes in ((_Y, _Z), (-_Y, -_Z, _X, -_X)):
        fitting = [axis for axis in axes if roll(axis) <= 1.5 * roll(best) + 0.01 and (ups @ axis).min() > -0.05]
        if fitting:
            return max(fitting, key=lambda axis: round(float(mean_up @ axis), 6))
    return best


def turn_to_y(up: np.ndarray) -> np.ndarray:
    """(3, 3): the shortest rotation that takes the unit vector ``up`` to +Y. From -Y it turns about X."""
    if up[1] < -1 + 1e-9:
        return np.diag([1.0, -1.0, -1.0])
    skew = np.outer(_Y, up) - np.outer(up, _Y)
    return np.eye(3) + skew + skew @ skew / (1 + up[1])
