"""The costs that were measured, against their limits and beside other programs'."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from rich import box
from rich.table import Table

from dcpp import __version__
from dcpp.timing.cases import CASES, PEERS, SLACK

# key: heading and format
FIGURES = {
    "units": ("Units", ",.1f"),
    "cpu_seconds": ("CPU s", ".2f"),
    "wall_seconds": ("Wall s", ".2f"),
    "megabytes": ("Peak MB", ",.0f"),
}


@dataclass(frozen=True)
class Cost:
    wall_seconds: float = 0.0
    cpu_seconds: float = 0.0
    megabytes: float = 0.0  # the process's peak until the end of what is measured

    def __add__(self, other: Cost) -> Cost:
        wall, cpu = self.wall_seconds + other.wall_seconds, self.cpu_seconds + other.cpu_seconds
        return Cost(wall, cpu, max(self.megabytes, other.megabytes))


@dataclass(frozen=True)
class Timings:
    machine: dict[str, Any]
    costs: dict[str, dict[str, Cost]]  # by case and stage

    def results(self) -> dict[str, Any]:
        """The content of the JSON file."""
        peers = {name: {"units": units, "megabytes": megabytes} for name, (units, megabytes) in PEERS.items()}
        cases = {name: self._case(name) for name in self.costs}
        return {"format": 1, "dcpp": __version__, "machine": self.machine, "cases": cases, "peers": peers}

    def table(self) -> Table:
        caption = "{system}, device {device}, threads {threads}. A unit is {unit_seconds} s of CPU time."
        table = Table(caption=caption.format(**self.machine), box=box.SIMPLE_HEAD)
        table.add_column("Case and stages")
        for heading, _ in FIGURES.values():
            table.add_column(heading, justify="right")
        table.add_column("Limits")
        results = self.results()
        for name, case in results["cases"].items():
            table.add_row(name, *_cells(case), "\n".join(map(_verdict, case["limits"])), style="bold")
            for stage, figures in case["stages"].items() if len(case["stages"]) > 2 else ():
                table.add_row(f"  {stage}", *_cells(figures), style="dim")
        table.add_section()
        for name, figures in results["peers"].items():
            table.add_row(name, *_cells(figures))
        return table

    def _case(self, name: str) -> dict[str, Any]:
        case, whole = CASES[name], self._whole(name)
        limits = [(key, whole[key], most) for key, most in case.limits]
        if case.grows:
            other, times = case.grows
            for key in ("cpu_seconds", "megabytes"):
                limits.append((f"{key} over {other}'s", whole[key] / self._whole(other)[key], SLACK * times))
        return {
            "about": case.about,
            **whole,
            "stages": {stage: self._figures(cost) for stage, cost in self.costs[name].items()},
            "limits": [
                {"figure": key, "value": round(value, 2), "most": round(most, 2), "met": value <= most}
                for key, value, most in limits
            ],
        }

    def _whole(self, name: str) -> dict[str, float]:
        return self._figures(sum(self.costs[name].values(), Cost()))

    def _figures(self, cost: Cost) -> dict[str, float]:
        figures = {"units": cost.cpu_seconds / self.machine["unit_seconds"], **vars(cost)}
        return {key: round(value, 3) for key, value in figures.items()}


def _cells(figures: dict[str, Any]) -> list[str]:
    return ["" if figures.get(key) is None else format(figures[key], form) for key, (_, form) in FIGURES.items()]


def _verdict(limit: dict[str, Any]) -> str:
    figure, over, _ = limit["figure"].partition(" over ")
    value = f"x{limit['value']:.1f} " * bool(over)
    return f"{FIGURES[figure][0]} {value}{'within' if limit['met'] else 'OVER'} {'x' * bool(over)}{limit['most']:g}"
