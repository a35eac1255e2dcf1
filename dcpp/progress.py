"""How a run says what it is doing."""

import logging
import time
from collections.abc import Iterable

STAGE_LOG = logging.getLogger("dcpp.stages")  # hears the name of each stage, also of runs within a run


class Progress:
    """Hears of a run's stages and notes, and ignores them. Subclass it to show them. All text is plain."""

    def stage(self, name: str) -> None:
        """A stage begins, and the one before it has ended."""

    def note(self, text: str) -> None:
        """Something that the user should know, such as the angles that were assumed."""


SILENT = Progress()


class Stopwatch:
    """Announces each stage, and keeps its wall time."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._starts: list[tuple[str, float]] = []

    def stage(self, name: str) -> None:
        self._starts.append((name, time.perf_counter()))
        STAGE_LOG.debug(name)
        self._progress.stage(name)

    def notes(self, texts: Iterable[str]) -> None:
        for text in texts:
            self._progress.note(text)

    def seconds(self) -> dict[str, float]:
        """By stage; the last one counts until now."""
        ends = [start for _, start in self._starts[1:]] + [time.perf_counter()]
        return {name: round(end - start, 2) for (name, start), end in zip(self._starts, ends, strict=True)}


def show_downloads() -> None:
    """Turns the hub's progress bars on again, unless the user has them off. Silencing transformers silences them."""
    from huggingface_hub import constants, utils

    if not constants.HF_HUB_DISABLE_PROGRESS_BARS:
        utils.enable_progress_bars()
