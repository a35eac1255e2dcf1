"""The training loop, on accelerate. Run into the same folder again, it goes on from its last save."""

import json
import pickle
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from itertools import islice
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from torch import Tensor
from torch.optim.swa_utils import AveragedModel
from torch.utils.data import DataLoader

from dcpp.devices import mixed_precision
from dcpp.errors import InputError
from dcpp.options import TrainOptions
from dcpp.training.course import Course
from dcpp.training.muon import Muon
from dcpp.training.recipe import COURSES, Recipe

STATE, LOG, SAMPLES = "state.pt", "log.jsonl", "samples"


def run_recipe(
    settings: Recipe, output: Path, options: TrainOptions, report: Callable[[int, float, dict[str, float]], None]
) -> Path:
    if ":" in options.device:
        torch.cuda.set_device(options.device)
    sharing = DistributedDataParallelKwargs(find_unused_parameters=settings.objective != "depth")
    accelerator = Accelerator(cpu=options.device == "cpu", kwargs_handlers=[sharing])
    processes = accelerator.num_processes
    parts = processes * settings.accumulate
    if settings.objective != "depth" and settings.batch % parts:
        raise InputError(f"The recipe's batch of {settings.batch} does not divide into {parts} parts. Change it.")
    torch.manual_seed(settings.seed)
    course: Course = resolve_name(COURSES[settings.objective])(settings, options)
    run = Run(settings, course, accelerator, output)
    validation = course.validation() if accelerator.is_main_process else {}

    numbers = range(run.step * parts + accelerator.process_index, settings.steps * parts, processes)
    lessons = iter(DataLoader(course.lessons(parts), batch_size=None, sampler=numbers, num_workers=settings.workers))
    recent = []
    if run.progress >= 1 and accelerator.is_main_process:  # it may have been killed between its state and its weights
        run.save_weights()
    while run.progress < 1:
        recent.append(run.learn(islice(lessons, settings.accumulate)))
        if accelerator.is_main_process:
            report(run.step, run.progress, recent[-1])
            if run.step % settings.save_every == 0 or run.progress >= 1:
                run.save(_means(recent), validation)
                recent.clear()
    return output / course.weights_name


class Run:
    """Everything that changes while training, and its folder."""

    def __init__(self, settings: Recipe, course: Course, accelerator: Accelerator, folder: Path) -> None:
        self.settings, self.accelerator, self.folder = settings, accelerator, folder
        self.course, self.network = course.to(accelerator.device), course.trained()
        self.average = AveragedModel(self.network, multi_avg_fn=self._blend)
        groups, self.multiples = zip(*course.groups(), strict=True)
        kind = Muon if settings.optimiser == "muon" else torch.optim.AdamW
        self.optimiser = kind([{"params": each} for each in groups], lr=0.0, weight_decay=settings.weight_decay)
        self.step, self.seconds = 0, 0.0
        if (folder / STATE).exists():
            self._resume()
        elif any((folder / name).exists() for name in (course.weights_name, LOG, SAMPLES)):
            raise InputError(f"{folder} holds results but no {STATE} to go on from. Choose another folder with -o.")
        self.shared = accelerator.prepare(course)
        self._clock = time.monotonic()

    @property
    def progress(self) -> float:
        return min(1.0, max(self.step / self.settings.steps, self.seconds / 60 / self.settings.minutes))

    def learn(self, lessons: Iterable[Any]) -> dict[str, float]:
        """One step, on this process's parts of the batch."""
        accelerator, settings, figures = self.accelerator, self.settings, []
        for group, multiple in zip(self.optimiser.param_groups, self.multiples, strict=True):
            group.update(lr=multiple * settings.rate_at(self.step, self.progress), weight_decay=settings.weight_decay)
        for number, lesson in enumerate(lessons, start=1):
            with nullcontext() if number == settings.accumulate else accelerator.no_sync(self.shared):
                with self._precision():
                    figures.append(self.shared(lesson.to(accelerator.device)))
                accelerator.backward(figures[-1]["loss"] / settings.accumulate)
        if torch.nn.utils.clip_grad_norm_(self.network.parameters(), 10.0).isfinite():
            with self._precision():
                self.optimiser.step()
        self.optimiser.zero_grad()
        self.average.update_parameters(self.network)
        before, self._clock = self._clock, time.monotonic()
        # All processes keep the same time, so that they agree on the rate and on when to stop.
        spent = accelerator.reduce(torch.tensor(self._clock - before, device=accelerator.device), "mean")
        self.step, self.seconds = self.step + 1, self.seconds + float(spent)
        return _means(map(_numbers, figures))

    @torch.no_grad()
    def save(self, figures: dict[str, float], validation: dict[str, list[Any]]) -> None:
        self._save_state()
        self.save_weights()
        placed = {name: [each.to(self.accelerator.device) for each in group] for name, group in validation.items()}
        with self._averaged(), self._precision():
            scores = {name: _means(map(_numbers, map(self.course, group))) for name, group in placed.items()}
            picture = self.course.picture(placed)
        (self.folder / SAMPLES).mkdir(exist_ok=True)
        picture.save(self.folder / SAMPLES / f"{self.step:06d}.png")
        with (self.folder / LOG).open("a", encoding="utf-8") as log:
            print(json.dumps({"step": self.step, "seconds": round(self.seconds), "train": figures, **scores}), file=log)

    def save_weights(self) -> None:
        with self._averaged():
            self.course.save(self.folder / self.course.weights_name, self.step)

    def _save_state(self) -> None:
        state = {name: getattr(self, name).state_dict() for name in ("network", "average", "optimiser")}
        torch.save({**state, "step": self.step, "seconds": self.seconds}, self.folder / "state.partial")
        (self.folder / "state.partial").replace(self.folder / STATE)

    def _resume(self) -> None:
        path = self.folder / STATE
        try:
            state = torch.load(path, map_location="cpu", weights_only=True)
            for name in ("network", "average", "optimiser"):
                getattr(self, name).load_state_dict(state[name])
            self.step, self.seconds = state["step"], state["seconds"]
        except (RuntimeError, KeyError, ValueError, EOFError, pickle.UnpicklingError) as error:
            raise InputError(
                f"{path} is damaged or belongs to another network. Choose another folder with -o."
            ) from error

    @contextmanager
    def _averaged(self) -> Iterator[None]:
        """Within this context the course holds the averaged weights."""

        def swap() -> None:
            for own, averaged in zip(self.network.parameters(), self.average.parameters(), strict=True):
                own.data, averaged.data = averaged.data, own.data

        swap()
        try:
            yield
        finally:
            swap()

    def _precision(self) -> torch.autocast:
        return mixed_precision(self.accelerator.device.type, self.settings.bfloat16)

    def _blend(self, averages: Sequence[Tensor], values: Sequence[Tensor], count: Tensor | int) -> None:
        share = max(1 / self.settings.average_steps, 10 / (self.step + 10))
        for average, value in zip(averages, values, strict=True):
            average.lerp_(value, share)


def _numbers(figures: dict[str, Tensor]) -> dict[str, float]:
    return {name: value.item() for name, value in figures.items()}


def _means(rows: Iterable[dict[str, float]]) -> dict[str, float]:
    columns = defaultdict(list)
    for row in rows:
        for name, value in row.items():
            columns[name].append(value)
    return {name: round(sum(values) / len(values), 5) for name, values in columns.items()}
