"""The sizes of networks, as recipes and weights files state them. Imports no torch."""

from dataclasses import dataclass

from dcpp.errors import InputError

MOST_SAMPLES = 256  # on a ray, in each pass


@dataclass(frozen=True)
class UNetShape:
    widths: tuple[int, ...] = (48, 96, 128)  # per level, finest first; multiples of 16
    blocks: int = 1  # residual blocks per level, each way
    patch: int = 2  # pixels each way that the finest level takes as one
    attention_from: int = 2  # the finest level that has attention, counted from 0

    def __post_init__(self) -> None:
        if not self.widths or any(width <= 0 or width % 16 for width in self.widths):
            raise ValueError(f"widths must be multiples of 16, not {list(self.widths)}")
        if self.blocks < 1 or self.patch < 1:
            raise ValueError("blocks and patch must be positive")

    def check_size(self, size: int, table: str) -> None:
        """Refuses pictures of ``size`` that its levels cannot halve. ``table`` is where a recipe states it."""
        if size % (self.patch << (len(self.widths) - 1)):
            raise InputError(f"[{table}] cannot divide {size} pixels evenly. Lower its patch, or give fewer widths.")


@dataclass(frozen=True)
class TriplaneShape:
    """The defaults are the paper's."""

    unet: UNetShape = UNetShape((192, 384, 768, 768), blocks=2, patch=1, attention_from=0)
    channels: int = 32  # of each plane
    decoder: int = 64  # the width of the network that reads the blended features
    coarse: int = 16  # samples on a ray
    fine: int = 16
    target_aware: bool = True  # whether the target's pose is a condition

    def __post_init__(self) -> None:
        if min(self.channels, self.decoder) < 1:
            raise ValueError("channels and decoder must be positive")
        if not (4 <= self.coarse <= MOST_SAMPLES and 0 <= self.fine <= MOST_SAMPLES):
            raise ValueError(f"coarse must be from 4 to {MOST_SAMPLES}, and fine from 0")


@dataclass(frozen=True)
class InjectionShape:
    width: int = 320  # inside each block's module; a multiple of 16
    hint_width: int = 64  # of the encoded hint; a multiple of 16
    patch: int = 1  # pixels of the hint each way that are encoded as one
    window: int = 0  # the side of shifted-window cross-attention; with 0 it is concat-conv
    view_aware: bool = False  # whether the hints of a ring attend to one another first

    def __post_init__(self) -> None:
        if any(width <= 0 or width % 16 for width in (self.width, self.hint_width)):
            raise ValueError("width and hint_width must be multiples of 16")
        if self.patch < 1 or self.window < 0:
            raise ValueError("patch must be positive, and window not negative")

    def check_size(self, size: int, table: str) -> None:
        if size % self.patch:
            raise InputError(f"[{table}] cannot divide {size} pixels evenly. Change its patch.")
