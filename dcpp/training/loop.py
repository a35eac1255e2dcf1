"""The training loop, on accelerate. Run into the same folder again, it goes on from its last save."""

import json
import pickle
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import torch
from accelerate import Accelerator
from torch import Tensor
from torch.optim.swa_utils import AveragedModel
from torch.utils.data import DataLoader

from dcpp.data.objects import Objects, split_meshes
from dcpp.errors import InputError
from dcpp.lifting.network import DepthNetwork
from dcpp.lifting.weights import load_lifter, save_lifter
from dcpp.training.depth import DepthObjective, sample_picture, validation_lessons
from dcpp.training.lessons import Lesson, Lessons
from dcpp.training.muon import Muon
from dcpp.training.recipe import Recipe

STATE, WEIGHTS, LOG, SAMPLES = "state.pt", "depth.safetensors", "log.jsonl", "samples"


def run_recipe(
    settings: Recipe,
    output: Path,
    meshes: Path | None,
    device: str,
    report: Callable[[int, float, dict[str, float]], None],
) -> Path:
    used, held_out = split_meshes(meshes) if meshes else ([], [])
    if ":" in device:
        torch.cuda.set_device(device)
    accelerator = Accelerator(cpu=device == "cpu")
    torch.manual_seed(settings.seed)
    run = Run(settings, _first_network(settings), accelerator, output)
    validation = validation_lessons(held_out, settings.validation_objects) if accelerator.is_main_process else {}

    processes = accelerator.num_processes
    streams = processes * max(settings.workers, 1)
    lessons = Lessons(Objects(used), settings.seed, settings.tiles, settings.fresh_objects, settings.window, streams)
    numbers = range(run.step * processes + accelerator.process_index, settings.steps * processes, processes)
    recent = []
    for lesson in DataLoader(lessons, batch_size=None, sampler=numbers, num_workers=settings.workers):
        if run.progress >= 1:
            break
        recent.append(run.learn(lesson))
        if accelerator.is_main_process:
            report(run.step, run.progress, recent[-1])
            if run.step % settings.save_every == 0 or run.progress >= 1:
                run.save(_means(recent), validation)
                recent.clear()
    return output / WEIGHTS


def _first_network(settings: Recipe) -> DepthNetwork:
    if settings.start_from:
        network = load_lifter(Path(settings.start_from)).requires_grad_()
    else:
        network = DepthNetwork(settings.network)
        network.trunk.load_state_dict(load_lifter().trunk.state_dict())  # frozen, so still as published
    network.trunk.requires_grad_(False)
    return network


class Run:
    """Everything that changes while training, and its folder."""

    def __init__(self, settings: Recipe, network: DepthNetwork, accelerator: Accelerator, folder: Path) -> None:
        self.settings, self.accelerator, self.folder = settings, accelerator, folder
        self.network = network.to(accelerator.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.average = AveragedModel(network, multi_avg_fn=self._blend)
        self.optimiser = Muon(network.parameters(), settings.learning_rate, settings.weight_decay)
        self.step, self.seconds = 0, 0.0
        if (folder / STATE).exists():
            self._resume()
        elif any((folder / name).exists() for name in (WEIGHTS, LOG, SAMPLES)):
            raise InputError(f"{folder} holds results but no {STATE} to go on from. Choose another folder with -o.")
        self.objective = accelerator.prepare(DepthObjective(network))
        self._clock = time.monotonic()

    @property
    def progress(self) -> float:
        return min(1.0, max(self.step / self.settings.steps, self.seconds / 60 / self.settings.minutes))

    def learn(self, lesson: Lesson) -> dict[str, float]:
        accelerator = self.accelerator
        self.optimiser.param_groups[0]["lr"] = self.settings.rate_at(self.step, self.progress)
        with self._precision():
            figures = self.objective(lesson.to(accelerator.device))
        accelerator.backward(figures["loss"])
        if torch.nn.utils.clip_grad_norm_(self.network.parameters(), 10.0).isfinite():
            with self._precision():
                self.optimiser.step()
        self.optimiser.zero_grad()
        self.average.update_parameters(self.network)
        before, self._clock = self._clock, time.monotonic()
        # All processes keep the same time, so that they agree on the rate and on when to stop.
        spent = accelerator.reduce(torch.tensor(self._clock - before, device=accelerator.device), "mean")
        self.step, self.seconds = self.step + 1, self.seconds + float(spent)
        return _numbers(figures)

    @torch.no_grad()
    def save(self, figures: dict[str, float], validation: dict[str, list[Lesson]]) -> None:
        state = {name: getattr(self, name).state_dict() for name in ("network", "average", "optimiser")}
        torch.save({**state, "step": self.step, "seconds": self.seconds}, self.folder / "state.partial")
        (self.folder / "state.partial").replace(self.folder / STATE)
        averaged = self.average.module
        assert isinstance(averaged, DepthNetwork)
        save_lifter(averaged, self.folder / WEIGHTS, self.step)

        placed = {name: [each.to(self.accelerator.device) for each in group] for name, group in validation.items()}
        with self._precision():
            scores = {
                name: _means(map(_numbers, map(DepthObjective(averaged), group))) for name, group in placed.items()
            }
            picture = sample_picture(averaged, [placed["two"][0], placed["two"][-1]])
        (self.folder / SAMPLES).mkdir(exist_ok=True)
        picture.save(self.folder / SAMPLES / f"{self.step:06d}.png")
        with (self.folder / LOG).open("a", encoding="utf-8") as log:
            print(json.dumps({"step": self.step, "seconds": round(self.seconds), "train": figures, **scores}), file=log)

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
        self.optimiser.param_groups[0]["weight_decay"] = self.settings.weight_decay

    def _precision(self) -> torch.autocast:
        return torch.autocast(self.accelerator.device.type, torch.bfloat16, enabled=self.settings.bfloat16)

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
