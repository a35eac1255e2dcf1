"""Runs one command line, and notes what the process has cost whenever a stage begins.

python -m dcpp.timing.probe MARKS ARGUMENT...
"""

import json
import logging
import resource
import sys
import time
from pathlib import Path
from typing import NamedTuple

import dcpp
from dcpp.cli import main
from dcpp.progress import STAGE_LOG
from dcpp.timing.cases import API

RSS_PER_MEGABYTE = 1e6 if sys.platform == "darwin" else 1e6 / 1024


class Mark(NamedTuple):
    stage: str  # that begins
    wall: float  # on the system's monotonic clock
    cpu: float  # so far, with ffmpeg's
    megabytes: float  # the most so far

    @classmethod
    def of(cls, stage: str, *usages: resource.struct_rusage) -> "Mark":
        cpu = sum(each.ru_utime + each.ru_stime for each in usages)
        return cls(stage, time.clock_gettime(time.CLOCK_MONOTONIC), cpu, usages[0].ru_maxrss / RSS_PER_MEGABYTE)


class Marks(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.made: list[Mark] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.mark(record.getMessage())

    def mark(self, stage: str) -> None:
        self.made.append(Mark.of(stage, *map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))))


def _run(path: Path, arguments: list[str]) -> int:
    marks, status = Marks(), 0
    STAGE_LOG.addHandler(marks)
    STAGE_LOG.setLevel(logging.DEBUG)
    if arguments[0] == API:
        for _ in range(2):
            marks.made.clear()
            dcpp.generate(arguments[1], posing=dcpp.Posing([0, 180]), model=dcpp.ModelOptions(device=arguments[-1]))
    else:
        sys.argv[1:] = arguments
        status = main()
    marks.mark("exit")
    path.write_text(json.dumps(marks.made))
    return status


if __name__ == "__main__":
    sys.exit(_run(Path(sys.argv[1]), sys.argv[2:]))
