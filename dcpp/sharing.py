"""Splits a list of jobs over the processes of ``accelerate launch``. A plain run does them all, and imports nothing.

Every process must make the same calls in the same order.
"""

import atexit
import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from datetime import timedelta
from functools import cache
from typing import Any, TypeVar

from dcpp.options import ModelOptions

Job = TypeVar("Job")
Answer = TypeVar("Answer")

COUNTS = ("WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE")  # where torchrun and MPI state the number of processes
PATIENCE = timedelta(days=14)  # for the slowest process; one that dies is noticed at once


def shared(jobs: Sequence[Job], work: Callable[[Job], Answer]) -> list[Answer]:
    """Does this process's share of the jobs. Every process gets all of the answers, in order; they must pickle."""
    if (team := _team()) is None:
        return [work(job) for job in jobs]
    from accelerate.utils import gather_object

    own = [(index, work(jobs[index])) for index in range(team.process_index, len(jobs), team.num_processes)]
    answers = dict(gather_object(own))
    return [answers[index] for index in range(len(jobs))]


def on_own_device(model: ModelOptions) -> ModelOptions:
    """Unless the device is a named one, each of a machine's processes takes another of its CUDA GPUs."""
    if model.device not in ("auto", "cuda") or (team := _team()) is None:
        return model
    import torch

    if not (count := torch.cuda.device_count()):
        return model
    torch.cuda.set_device(index := team.local_process_index % count)
    return replace(model, device=f"cuda:{index}")


def is_speaker() -> bool:
    """Whether this is the one process that prints the summary and writes the report."""
    return (team := _team()) is None or team.is_main_process


def one_process_first() -> AbstractContextManager[Any]:
    """One process on each machine runs the block before the others do, so that a download is made once."""
    return nullcontext() if (team := _team()) is None else team.local_main_process_first()


@cache
def _team() -> Any:
    """accelerate's view of the processes, or None in a plain run. Only answers pass between them, so they use CPUs."""
    if all(os.environ.get(name, "1") == "1" for name in COUNTS):
        return None
    from accelerate import PartialState

    team = PartialState(cpu=True, timeout=PATIENCE)
    atexit.register(team.destroy_process_group)
    return team
