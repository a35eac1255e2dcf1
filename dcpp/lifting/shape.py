"""The depth network's size, as recipes and weights files state it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Shape:
    """Each list has a number per level, for tiles of 8, 16, 32, 64 and 128 pixels."""

    widths: tuple[int, ...] = (192, 128, 64, 32, 16)
    blocks: tuple[int, ...] = (2, 2, 2, 2, 1)  # residual blocks
    messages: tuple[int, ...] = (0, 32, 24, 8, 0)  # learned channels that the tiles exchange
    fusion: int = 64  # the width of the network that weighs the votes

    def __post_init__(self) -> None:
        if any(len(levels) != 5 for levels in (self.widths, self.blocks, self.messages)):
            raise ValueError("widths, blocks and messages need five numbers each")
        if any(width <= 0 or width % 16 for width in self.widths) or self.widths[0] % 32:
            raise ValueError("widths must be multiples of 16, and the first of 32")
