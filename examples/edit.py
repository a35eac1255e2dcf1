"""Gives the character a badge and a horn by drawing on one view: python examples/edit.py [OUTPUT]"""

import sys
import tempfile
from pathlib import Path

from PIL import Image, ImageDraw

import dcpp

HERE = Path(__file__).parent
GREEN, PURPLE = (30, 190, 70), (170, 40, 220)


def draw_on(view: Path, path: Path) -> None:
    """What you would do in a paint program. Places are in heights of the character, from the top of its head."""
    picture = Image.open(view)
    left, top, right, bottom = picture.getbbox()
    middle, height = (left + right) / 2, bottom - top

    def places(*points: tuple[float, float]) -> list[tuple[float, float]]:
        return [(middle + x * height, top + y * height) for x, y in points]

    pen = ImageDraw.Draw(picture)
    pen.ellipse(places((-0.06, 0.62), (0.06, 0.74)), fill=GREEN)
    pen.polygon(places((0.12, 0.24), (0.2, 0.3), (0.42, 0.16), (0.46, 0.02), (0.34, 0.13)), fill=PURPLE)
    picture.save(path)


def main(output: str | None = None, model: dcpp.ModelOptions | None = None, **options) -> dcpp.Result:
    """``options`` go to ``dcpp.generate``."""
    model = model or dcpp.ModelOptions()
    with tempfile.TemporaryDirectory() as scratch:
        drawings, drawn = [HERE / "front.png", HERE / "back.png"], Path(scratch, "front_view.png")
        first = dcpp.generate(drawings, Path(scratch, "character"), model=model, **options)
        draw_on(first.views[0], drawn)
        result = dcpp.edit(first.folder, dcpp.EditOptions(azimuth=0, image=drawn), output, model=model)
    print(f"Open {result.folder / 'index.html'}")
    return result


if __name__ == "__main__":
    main(*sys.argv[1:])
