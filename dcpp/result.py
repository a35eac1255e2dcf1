"""What a run returns, and how well it agrees with each input."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

LEAST_OUTLINE_IOU = 0.85


@dataclass(frozen=True)
class Agreement:
    """One input, the camera that it was given, and how the result compares from there."""

    name: str
    azimuth: float
    elevation: float
    fov: float
    distance: float
    outline_iou: float
    psnr: float

    @property
    def figures(self) -> dict[str, str]:
        return {
            "azimuth": f"{self.azimuth:.0f}",
            "elevation": f"{self.elevation:z.0f}",
            "outline IoU": f"{self.outline_iou:.3f}",
            "PSNR": f"{self.psnr:.1f} dB",
        }

    @property
    def warning(self) -> str | None:
        if self.outline_iou >= LEAST_OUTLINE_IOU:
            return None
        return (
            f"{self.name} disagrees with the result (outline IoU {self.outline_iou:.2f}). Check its angles and its "
            "cut-out, and that it shows the same object. Azimuth 90 is the view that faces the picture's left."
        )


@dataclass(frozen=True)
class Result:
    folder: Path
    view_files: list[str]  # names in the folder, of what this run wrote
    mesh_files: list[str]
    inputs: list[Agreement]
    suspicions: Sequence[str] = ()  # that calibration raised against a picture or its angle

    @property
    def views(self) -> list[Path]:
        return [self.folder / name for name in self.view_files]

    @property
    def meshes(self) -> list[Path]:
        """With the OBJ come its material and its texture."""
        return [self.folder / name for name in self.mesh_files]

    @property
    def warnings(self) -> list[str]:
        return warnings_of(self.inputs, self.suspicions)


def warnings_of(agreement: Sequence[Agreement], suspicions: Sequence[str]) -> list[str]:
    """One wrong picture spoils the result for the right ones too, so those are not blamed if it is known."""
    return list(suspicions) or [each.warning for each in agreement if each.warning]
