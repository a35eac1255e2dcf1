import base64
import io
from html.parser import HTMLParser
from urllib.parse import unquote

import numpy as np
from PIL import Image

from dcpp.outputs.page import Comparison, Page, write_page

RED, BLUE = (np.full((600, 600, 4), colour, np.uint8) for colour in [(200, 0, 0, 255), (0, 0, 200, 255)])


class Parsed(HTMLParser):
    def __init__(self, folder, page):
        super().__init__()
        self.tags, self.texts, self.addresses = [], [], []
        write_page(folder / "index.html", page)
        self.feed((folder / "index.html").read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.addresses += [value for key, value in attrs if key in ("src", "href") and value != "data:,"]

    def handle_data(self, data):
        self.texts.append(data)


def test_the_users_text_stays_text(tmp_path):
    name = '<b>x&amp;y "$body" 猫.png'
    page = Parsed(tmp_path, Page(name, [Comparison(name, RED, BLUE, {name: "1"})], views=[name], notes=[name]))
    assert "b" not in page.tags
    assert sum(name in text for text in page.texts) == 5  # title, heading, note, caption and figure
    assert unquote(page.addresses[-1]) == name


def test_a_name_that_is_not_unicode_and_a_full_path_are_shown_harmlessly(tmp_path):
    page = Parsed(tmp_path, Page("caf\udce9.png", [Comparison("/home/me/front.png", RED, BLUE, {})]))
    assert {"caf?.png", "front.png"} <= set(page.texts)


def test_an_input_stands_before_its_result_with_the_figures(tmp_path):
    page = Parsed(tmp_path, Page("toy", [Comparison("front.png", RED, BLUE, {"PSNR": "31.2 dB"})]))
    for address, expected in zip(page.addresses, (RED, BLUE), strict=True):
        picture = Image.open(io.BytesIO(base64.b64decode(address.split(",")[1])))
        np.testing.assert_allclose(picture.convert("RGBA"), expected[:512, :512], atol=3)
    assert "PSNR 31.2 dB" in page.texts


def test_only_the_parts_that_exist_are_shown(tmp_path):
    assert not {"canvas", "video", "script", "h2"} & set(Parsed(tmp_path, Page("toy")).tags)
    (tmp_path / "mesh.glb").write_bytes(b"glTF")
    page = Parsed(tmp_path, Page("toy", video="turntable.mp4", downloads=["mesh.stl"], glb=tmp_path / "mesh.glb"))
    assert page.addresses == ["turntable.mp4", "mesh.stl"]
    assert "Z2xURg==" in page.texts
