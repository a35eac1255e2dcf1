"""``index.html``: the result on one page that needs no server and no network."""

import base64
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape
from importlib.resources import files
from pathlib import Path
from string import Template
from urllib.parse import quote

import numpy as np
from PIL import Image

from dcpp.geometry.likeness import on_white, outline_iou, psnr
from dcpp.geometry.view import View
from dcpp.outputs.record import without_folders
from dcpp.result import Agreement

PICTURE_SIDE = 512


@dataclass(frozen=True, eq=False)
class Comparison:
    """An input beside the result from its camera."""

    name: str
    given: np.ndarray  # (H, W, 4) uint8
    result: np.ndarray  # (h, w, 4) uint8, of the same shape at any size
    figures: Mapping[str, str]  # label and value, as they are to be shown


@dataclass(frozen=True, eq=False)
class Page:
    """Parts that are left out get no section."""

    title: str
    comparisons: Sequence[Comparison] = ()
    views: Sequence[str] = ()  # names in the output folder, as are the next two
    video: str | None = None
    downloads: Sequence[str] = ()
    glb: Path | None = None  # copied into the page, since a page on disk may not read other files
    notes: Sequence[str] = ()


def compared(given: View, result: np.ndarray) -> tuple[Agreement, Comparison]:
    """An input against ``result``, the RGBA picture from its camera."""
    at, scores = given.camera, (outline_iou(given.rgba, result), psnr(on_white(given.rgba), on_white(result)))
    figures = at.azimuth, at.elevation, at.fov, at.distance, *scores
    agreement = Agreement(given.name, *(round(float(figure), 4) for figure in figures))
    return agreement, Comparison(given.name, given.rgba, result, agreement.figures)


def write_page(path: Path, page: Page) -> None:
    stage = [_viewer(page.glb)] if page.glb else []
    if page.video:
        video = f'<video src="{quote(page.video)}" autoplay loop muted playsinline controls></video>'
        stage.append(_figure(video, "Turntable"))
    views = [f'<a href="{quote(name)}"><img src="{quote(name)}" alt="{escape(name)}"></a>' for name in page.views]
    sections = (
        ("notes", "", [f"<p>{escape(note)}</p>" for note in page.notes]),
        ("stage", "", stage),
        ("files", "", [f'<a href="{quote(name)}" download>{escape(name)}</a>' for name in page.downloads]),
        ("inputs", "<h2>Each input, and the result from its camera</h2>", [_compare(c) for c in page.comparisons]),
        ("views", "<h2>New views</h2>", views),
    )
    body = "\n".join(
        "\n".join([f'{heading}<section class="{kind}">', *parts, "</section>"])
        for kind, heading, parts in sections
        if parts
    )
    html = Template(_asset("page.html")).substitute(title=escape(without_folders(page.title)), body=body)
    path.write_text(html, encoding="utf-8", errors="replace")  # a file's name need not be valid Unicode


def _asset(name: str) -> str:
    return files("dcpp.outputs").joinpath(name).read_text(encoding="utf-8")


def _figure(content: str, caption: str) -> str:
    return f"<figure>{content}<figcaption>{caption}</figcaption></figure>"


def _viewer(glb: Path) -> str:
    data = f'<script id="glb" type="application/octet-stream">{base64.b64encode(glb.read_bytes()).decode()}</script>'
    canvas = '<canvas id="viewer" tabindex="0" role="img" aria-label="The mesh"></canvas>'
    caption = '<span id="status">Mesh</span><label><input id="clay" type="checkbox"> Shape only</label>'
    return _figure(canvas, caption) + data + f'<script type="module">\n{_asset("viewer.js")}</script>'


def _compare(comparison: Comparison) -> str:
    figures = "".join(f"<span>{escape(label)} {escape(value)}</span>" for label, value in comparison.figures.items())
    pair = _inline(comparison.given, "Input") + _inline(comparison.result, "Result")
    return _figure(f"<div>{pair}</div>", f"<strong>{escape(without_folders(comparison.name))}</strong>{figures}")


def _inline(rgba: np.ndarray, label: str) -> str:
    picture, encoded = Image.fromarray(rgba), io.BytesIO()
    picture.thumbnail((PICTURE_SIDE, PICTURE_SIDE))
    picture.save(encoded, "WEBP", quality=92, method=0)
    return f'<img src="data:image/webp;base64,{base64.b64encode(encoded.getvalue()).decode()}" alt="{label}">'
