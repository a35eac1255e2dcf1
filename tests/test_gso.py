import io
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from PIL import Image

from dcpp.data import gso
from dcpp.data.model import bounds
from dcpp.data.render import MeshRenderer
from dcpp.errors import DcppError, InputError
from dcpp.evaluation.protocol import ring
from dcpp.geometry.likeness import on_white, outline_iou, psnr
from dcpp.inputs.pictures import read_rgba

FIRST = "Crosley_Alarm_Clock_Vintage_Metal"
WEDGE = (
    "mtllib model.mtl\nv 0 0 0\nv 4 0 0\nv 0 2 0\nv 0 0 1\nvt 0.5 0.5\n"
    "f 1/1 3/1 2/1\nf 1/1 2/1 4/1\nf 1/1 4/1 3/1\nf 2/1 3/1 4/1\n"
)


def download(**more):
    """An archive as GSO serves it."""
    texture, content = io.BytesIO(), io.BytesIO()
    Image.new("RGB", (2, 2), (10, 200, 30)).save(texture, "PNG")
    with zipfile.ZipFile(content, "w") as archive:
        for name, data in ({gso.MESH: WEDGE, gso.TEXTURE: texture.getvalue()} | more).items():
            if data is not None:
                archive.writestr(name, data)
    return content.getvalue()


@pytest.fixture
def host(monkeypatch, tmp_path):
    """A server on this machine in place of GSO's, and an empty cache. Set ``.body``; read ``.asked``."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            self.send_response(200 if server.body else 404)
            self.end_headers()
            self.wfile.write(server.body)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.body = [], b""
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(gso, "HOST", f"http://127.0.0.1:{server.server_port}/models")
        monkeypatch.setattr(gso, "cache_folder", lambda: tmp_path / "cache" / "gso")
        yield server
        server.shutdown()


def files_in(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def test_a_missing_object_is_fetched_once(host):
    host.body, stages = download(), []
    assert gso.cached_scans(1, stages.append) == gso.cached_scans(1, stages.append)
    assert host.asked == [f"/models/{FIRST}/1/{FIRST}.zip"]
    assert stages == [f"fetch {FIRST}"]
    (part,) = gso.cached_scans(1, stages.append)[0].parts()
    assert part.texture[0, 0].tolist() == [10, 200, 30]
    assert part.uv.tolist() == [[0.5, 0.5]] * len(part.vertices)


def test_only_the_two_needed_files_leave_an_archive(host, tmp_path):
    host.body = download(**{"../../outside.txt": "x", "thumbnails/0.jpg": "x"})
    gso.cached_scans(1, print)
    assert files_in(tmp_path) == [f"cache/gso/{FIRST}/{name}" for name in (gso.TEXTURE, gso.MESH)]


@pytest.mark.parametrize(
    "body", [b"", b"<html>", download()[:-40], download(**{gso.TEXTURE: None})], ids=["404", "page", "cut", "partial"]
)
def test_a_failed_fetch_leaves_nothing_and_says_how_to_get_the_object(host, tmp_path, body):
    host.body = body
    with pytest.raises(DcppError, match=rf"{FIRST}\.zip(?s:.*)unpack it into .*{FIRST}, or give --root"):
        gso.cached_scans(1, print)
    assert files_in(tmp_path) == []


def test_an_archive_that_would_fill_the_disk_is_refused(host, monkeypatch):
    host.body = download()
    monkeypatch.setattr(gso, "LARGEST_FILE", 20)
    with pytest.raises(DcppError, match="implausibly large"):
        gso.cached_scans(1, print)


@pytest.mark.parametrize(
    ("name", "tip"),
    [("Unlisted", (-0.25, -0.125, 0.5)), (FIRST, (0.5, -0.125, 0.25))],  # turned by 0 and by minus 270 degrees
)
def test_a_scan_is_placed_in_the_cameras_frame(tmp_path, name, tip):
    zipfile.ZipFile(io.BytesIO(download())).extractall(tmp_path / name)
    (scan,) = gso.find_scans(tmp_path)
    assert gso.find_scans(tmp_path / name) == [scan]
    assert not scan.published
    np.testing.assert_allclose(scan.parts()[0].vertices[1], tip, atol=1e-9)
    np.testing.assert_allclose(sum(bounds(scan.parts())), 0, atol=1e-9)


def test_a_folder_without_objects_is_refused(tmp_path):
    with pytest.raises(InputError, match="holds no object"):
        gso.find_scans(tmp_path)
    with pytest.raises(InputError, match="is not a folder"):
        gso.find_scans(tmp_path / "missing")


def test_our_silhouettes_overlap_the_published_ones(test_data):
    scans = gso.find_scans(test_data / "gso30")
    assert len(scans) == 10
    for scan in scans:
        renderer = MeshRenderer(scan.parts())
        for index, camera in enumerate(ring(30)):
            ours, published = renderer.render(camera, antialias=False).rgba, read_rgba(scan.picture(index))
            assert outline_iou(ours, published) >= 0.999, (scan.name, index)


def test_a_download_looks_like_its_published_render(test_data):
    published = read_rgba(test_data / "gso30/mario/001.png")
    ours = MeshRenderer(gso.Scan(test_data / "gso/Nintendo_Mario_Action_Figure").parts()).render(ring(30)[1]).rgba
    assert outline_iou(ours, published) >= 0.99
    assert psnr(on_white(ours), on_white(published)) > 24
