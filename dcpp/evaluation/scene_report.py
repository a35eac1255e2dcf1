"""The scores of an evaluation on scenes, as a table, as JSON and as a contact sheet."""

from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from PIL import Image, ImageDraw
from rich import box
from rich.table import Table

from dcpp.evaluation.report import CAPTION, Scores
from dcpp.evaluation.saving import save_report

RANGE = "paper's range"
TURNS = {"45° turn": 45.0, "22.5° turn": 22.5}
# key: heading and format
METRICS = {
    "psnr": ("PSNR", ".2f"),
    "ssim": ("SSIM", ".3f"),
    "lpips": ("LPIPS", ".3f"),
    "iou": ("IoU", ".3f"),
    "hit_rate": ("Hits", ".3f"),
    "dist": ("Dist", ".1f"),
    "object_iou": ("Object", ".3f"),
    "kept": ("Kept", ".3f"),
}
PAPER = {"psnr": 17.4, "ssim": 0.825, "lpips": 0.171, "iou": 0.581, "hit_rate": 0.193, "dist": 44.9}
SHOWN = 24  # scenes on the contact sheet


@dataclass(frozen=True, eq=False)
class SceneOutcome:
    name: str
    scores: dict[tuple[str, str], Scores]  # by the cameras' case and the lifter
    strip: Image.Image  # the input; then, for the first two cases, the true view and each lifter's


@dataclass(frozen=True)
class SceneReport:
    outcomes: list[SceneOutcome]
    about: dict[str, Any]  # versions and settings

    def results(self) -> list[dict[str, Any]]:
        """One entry for each case and lifter. A score that was not taken is None."""
        entries = []
        for case, lifter in self.outcomes[0].scores:
            rows = {each.name: {key: each.scores[case, lifter].get(key) for key in METRICS} for each in self.outcomes}
            columns = {key: [value for row in rows.values() if (value := row[key]) is not None] for key in METRICS}
            mean = {key: fmean(values) if values else None for key, values in columns.items()}
            paper = PAPER if case == RANGE else None
            entries.append({"cameras": case, "lifter": lifter, "mean": mean, "paper": paper, "objects": rows})
        return entries

    def table(self) -> Table:
        table = Table(
            title=f"{len(self.outcomes)} composed scenes, of {self.about['furniture']}",
            caption=f"Hits: Hit Rate. Matcher: {self.about['matcher']}. Object: IoU under each object's own id; "
            "Kept: the share with 0.5 or more. The paper's row is for its own scenes, matched by MASt3R.",
            box=box.SIMPLE_HEAD,
            collapse_padding=True,
            pad_edge=False,
        )
        for heading in ("Cameras", "Lifter", *(heading for heading, _ in METRICS.values())):
            table.add_column(heading, justify="left" if heading == "Cameras" else "right", no_wrap=heading != "Cameras")
        rows = [(each["cameras"], each["lifter"], each["mean"]) for each in self.results()]
        for case, method, scores in (*rows, (RANGE, "paper", PAPER)):
            cells = ("-" if scores.get(key) is None else f"{scores[key]:{form}}" for key, (_, form) in METRICS.items())
            table.add_row(case, method, *cells)
        return table

    def sheet(self) -> Image.Image:
        """A row for each of the first scenes."""
        rows, (width, side) = self.outcomes[:SHOWN], self.outcomes[0].strip.size
        lifters = [f"lifter {lifter}" for case, lifter in rows[0].scores if case == RANGE]
        headings = [f"{case}: {by}" for case in (RANGE, next(iter(TURNS))) for by in ("true", *lifters)]
        sheet = Image.new("RGB", (width, CAPTION + len(rows) * side), "white")
        for column, heading in enumerate(["the input", *headings]):
            ImageDraw.Draw(sheet).text((column * side + 4, 2), heading, "black", font_size=13)
        for row, outcome in enumerate(rows):
            sheet.paste(outcome.strip, (0, CAPTION + row * side))
        return sheet

    def save(self, path: Path | None = None) -> tuple[Path, Path]:
        """Writes the JSON, by default under a new name, and the sheet beside it. Returns both paths."""
        return save_report(path, {**self.about, "results": self.results()}, self.sheet())
