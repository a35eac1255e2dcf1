"""The scores of an evaluation, as a table, as JSON and as a contact sheet."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from PIL import Image, ImageDraw
from rich import box
from rich.table import Table

from dcpp.evaluation.protocol import Case
from dcpp.evaluation.saving import save_report

# key: heading and format
METRICS = {
    "psnr": ("PSNR", ".2f"),
    "ssim": ("SSIM", ".3f"),
    "lpips": ("LPIPS", ".3f"),
    "chamfer": ("Chamfer", ".4f"),
    "iou": ("IoU", ".3f"),
    "fscore": ("F-score", ".3f"),
}
SHOWN = (1, 5, 11, 15)  # the targets on the contact sheet; odd, so that no case has them as inputs
TILE, CAPTION = 192, 18

Scores = dict[str, float]


def mean_scores(rows: Iterable[Scores]) -> Scores:
    """Each score's mean over the rows that have it."""
    rows = list(rows)
    return {key: fmean(values) for key in METRICS if (values := [row[key] for row in rows if key in row])}


@dataclass(frozen=True, eq=False)
class Outcome:
    """One object in one case."""

    name: str
    case: Case
    published: bool
    scores: Scores
    odd_views: Scores
    baseline: Scores  # of copying the nearest input
    strip: Image.Image

    @staticmethod
    def strip_of(case: Case, wanted: Sequence[np.ndarray], made: Mapping[int, np.ndarray]) -> Image.Image:
        """The first input, then each shown target as it is and as it was made; all (H, W, 3) in [0, 1]."""
        tiles = [wanted[case.inputs[0]], *(tile for index in SHOWN for tile in (wanted[index], made[index]))]
        strip = Image.fromarray((np.hstack(tiles) * 255).round().astype(np.uint8))
        return strip.resize((TILE * len(tiles), TILE), Image.Resampling.LANCZOS)

    def summary(self) -> str:
        figures = ", ".join(f"{METRICS[key][0]} {value:{METRICS[key][1]}}" for key, value in self.scores.items())
        return f"{self.name}, {_title(self.case)}: {figures}"


@dataclass(frozen=True)
class Report:
    outcomes: list[Outcome]
    about: dict[str, Any]  # versions and settings

    def results(self) -> list[dict[str, Any]]:
        """One entry per case. A score that was not taken is None."""
        return [
            {
                "views": case.count,
                "elevation": case.elevation,
                "renders": _renders(group),
                "mean": _every_key(mean_scores(outcome.scores for outcome in group)),
                "odd_views": mean_scores(outcome.odd_views for outcome in group),
                "nearest_input": mean_scores(outcome.baseline for outcome in group),
                "paper": case.paper,
                "objects": {outcome.name: _every_key(outcome.scores) for outcome in group},
            }
            for case, group in self._by_case().items()
        ]

    def table(self) -> Table:
        source = {
            "published": "the published renders",
            "own": "dcpp's own renders",
            "mixed": "published and own renders",
        }
        objects = len({outcome.name for outcome in self.outcomes})
        table = Table(
            title=f"Google Scanned Objects: {objects} scored, on {source[_renders(self.outcomes)]}",
            caption="The paper's rows are for its 30 objects, on its own renders.",
            box=box.SIMPLE_HEAD,
            collapse_padding=True,
        )
        for heading in ("Inputs", "Elev.", "Method", *(heading for heading, _ in METRICS.values())):
            table.add_column(heading, justify="left" if heading == "Method" else "right", no_wrap=True)
        for result in self.results():
            for method, key in (("dcpp", "mean"), ("paper", "paper"), ("nearest input", "nearest_input")):
                if (row := result[key]) is not None:
                    cells = [
                        "-" if row.get(name) is None else f"{row[name]:{form}}" for name, (_, form) in METRICS.items()
                    ]
                    table.add_row(str(result["views"]), f"{result['elevation']:g}", method, *cells)
            table.add_section()
        return table

    def sheet(self) -> Image.Image:
        """A row for each object in each case."""
        rows = [outcome for group in self._by_case().values() for outcome in group]
        sheet = Image.new("RGB", (rows[0].strip.width, CAPTION + len(rows) * (CAPTION + TILE)), "white")
        pen = ImageDraw.Draw(sheet)
        for column, heading in enumerate(["an input", *(f"view {i}: {by}" for i in SHOWN for by in ("true", "dcpp"))]):
            pen.text((column * TILE + 4, 2), heading, "black", font_size=13)
        for row, outcome in enumerate(rows):
            top = CAPTION + row * (CAPTION + TILE)
            pen.text(
                (4, top + 2), outcome.summary() + ("" if outcome.published else " (own renders)"), "black", font_size=13
            )
            sheet.paste(outcome.strip, (0, top + CAPTION))
        return sheet

    def save(self, path: Path | None = None) -> tuple[Path, Path]:
        """Writes the JSON, by default under a new name, and the sheet beside it. Returns both paths."""
        return save_report(path, {**self.about, "results": self.results()}, self.sheet())

    def _by_case(self) -> dict[Case, list[Outcome]]:
        groups: dict[Case, list[Outcome]] = {}
        for outcome in self.outcomes:
            groups.setdefault(outcome.case, []).append(outcome)
        return groups


def _every_key(scores: Scores) -> dict[str, float | None]:
    return {key: scores.get(key) for key in METRICS}


def _renders(outcomes: Iterable[Outcome]) -> str:
    kinds = {"published" if outcome.published else "own" for outcome in outcomes}
    return kinds.pop() if len(kinds) == 1 else "mixed"


def _title(case: Case) -> str:
    return f"{case.count} input{'s' * (case.count > 1)} at elevation {case.elevation:g}"
