import json

import numpy as np
import objects
import pytest
import trimesh
from PIL import Image

import dcpp
from dcpp.data import gso
from dcpp.evaluation.protocol import Case, ring
from dcpp.evaluation.report import Outcome, Report
from dcpp.evaluation.scoring import read_truth

KEYS = ["psnr", "ssim", "lpips", "chamfer", "iou", "fscore"]


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """The figure in the published layout, under the name of an object that needs no turn. Its file is Z up."""
    folder = tmp_path_factory.mktemp("published") / "bell"
    views = [objects.view(22.5 * index, 30, 256, fov=49.134, distance=1.5) for index in range(16)]
    objects.save_pictures(folder, views, [f"{index:03d}.png" for index in range(16)])
    mesh = objects.figure_mesh()
    trimesh.Trimesh(mesh.vertices[:, [2, 0, 1]] * 0.2 + 1, mesh.faces).export(folder / "model.obj")
    return folder


class MeanDifference:
    """Takes the place of LPIPS, which has its own tests and needs a download."""

    def __init__(self, trunk, device):
        self.features = np.copy

    def distance(self, a, b):
        return float(np.abs(a - b).mean())


@pytest.fixture(scope="module")
def report(published, quick):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("dcpp.evaluation.lpips.fetch_trunk", dict)
        patch.setattr("dcpp.evaluation.lpips.Lpips", MeanDifference)
        return dcpp.evaluate(dcpp.EvalOptions(root=published.parent, views=[4]), model=quick)


def test_inputs_and_targets_follow_the_protocol():
    assert [Case(count, 30).inputs for count in (1, 2, 3, 4, 6)] == [
        [0],
        [0, 8],
        [0, 4, 8],
        [0, 4, 8, 12],
        [0, 2, 4, 8, 10, 12],
    ]
    assert Case(8, 30).targets == [1, 3, 5, 7, 9, 11, 13, 15]
    assert [Case(2, 30).nearest_input(target) for target in (3, 4, 5, 11, 13, 15)] == [0, 0, 8, 8, 0, 0]
    assert Case(4, 30).paper == {"psnr": 25.63, "ssim": 0.885, "lpips": 0.086}
    assert (Case(1, 30).paper, Case(2, 10).paper) == (None, None)
    assert ring(30)[4].fx == pytest.approx(280, abs=0.01)
    np.testing.assert_allclose(ring(30)[4].position, [1.5 * 0.75**0.5, 0.75, 0], atol=1e-9)


def test_the_model_beats_copying_the_nearest_input(report, published):
    (result,) = report.results()
    white = Image.new("RGBA", (256, 256), "white")
    views = [
        np.asarray(Image.alpha_composite(white, Image.open(path)))[..., :3] / 255
        for path in sorted(published.glob("*.png"))
    ]
    nearest = {1: 0, 2: 0, 3: 4, 5: 4, 6: 4, 7: 8, 9: 8, 10: 8, 11: 12, 13: 12, 14: 0, 15: 0}
    by_hand = np.mean([-10 * np.log10(np.mean((views[a] - views[b]) ** 2)) for a, b in nearest.items()])
    assert result["nearest_input"]["psnr"] == pytest.approx(by_hand, abs=0.01)
    assert result["mean"]["psnr"] > by_hand + 3
    difference = np.mean([np.abs(views[a] - views[b]) for a, b in nearest.items()])
    assert result["nearest_input"]["lpips"] == pytest.approx(difference, rel=0.01)
    assert 0 < result["mean"]["lpips"] < difference
    assert result["mean"]["psnr"] != result["odd_views"]["psnr"]
    assert result["mean"]["chamfer"] < 0.02
    assert result["mean"]["iou"] > 0.75


def test_the_command_prints_the_table_and_writes_json_and_a_sheet(cli, monkeypatch, report, tmp_path):
    monkeypatch.setattr("dcpp.evaluation.run.evaluate", lambda *_, **__: report)
    status, out, _ = cli("eval", "--dataset", "gso", "--json", "scores/a.json")
    (result,) = json.loads((tmp_path / "scores/a.json").read_text())["results"]
    assert status == 0
    assert all(
        words in out for words in ("published renders", "25.63", "nearest input", f"{result['mean']['fscore']:.3f}")
    )
    assert list(result["mean"]) == list(result["objects"]["bell"]) == KEYS
    assert (result["renders"], result["views"], result["elevation"]) == ("published", 4, 30)
    assert np.asarray(Image.open(tmp_path / "scores/a.png")).std() > 20


def test_a_report_replaces_only_its_own_unchanged_files(report, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert [report.save()[0].name for _ in range(2)] == ["eval.json", "eval-2.json"]
    path, sheet = report.save(tmp_path / "eval.json")
    sheet.write_bytes(b"mine")
    with pytest.raises(dcpp.InputError, match=r"eval\.png exists"):
        report.save(path)
    for content in (path.read_text().replace("bell", "note"), "[1]", "words"):
        path.write_text(content)
        with pytest.raises(dcpp.InputError, match=r"eval\.json exists"):
            report.save(path)
        assert path.read_text() == content


def test_means_leave_out_objects_without_a_mesh_and_own_renders_are_labelled():
    rows = {"a": {"psnr": 20.0, "chamfer": 0.02}, "b": {"psnr": 30.0}}
    report = Report([Outcome(name, Case(1, 0), False, row, row, row, None) for name, row in rows.items()], {})
    (result,) = report.results()
    assert (result["mean"]["psnr"], result["mean"]["chamfer"], result["objects"]["b"]["chamfer"]) == (25, 0.02, None)
    assert (result["renders"], result["mean"]["lpips"]) == ("own", None)
    assert "own renders" in report.table().title


def test_published_renders_exist_at_one_elevation(published):
    with pytest.raises(dcpp.InputError, match="only at elevation 30"):
        dcpp.evaluate(dcpp.EvalOptions(root=published, elevations=[0]))


def test_a_download_is_rendered_at_the_elevation_asked_for(tmp_path):
    for name in (gso.MESH, gso.TEXTURE):
        (tmp_path / name).parent.mkdir(parents=True)
    ball = trimesh.creation.icosphere(3)
    ball.visual = trimesh.visual.TextureVisuals(np.zeros((len(ball.vertices), 2)))
    (tmp_path / gso.MESH).write_text(trimesh.exchange.obj.export_obj(ball))
    Image.new("RGB", (2, 2), (200, 0, 0)).save(tmp_path / gso.TEXTURE)
    truth = read_truth(gso.Scan(tmp_path), 15)
    rgba = truth.views[3].rgba
    assert [view.camera.elevation for view in truth.views] == pytest.approx([15] * 16)
    assert rgba[..., 3].sum() / 255 == pytest.approx(np.pi * 280**2 / 8, rel=0.01)  # a ball of radius 1/2 from 3/2
    assert rgba[50, 128, 0] > rgba[206, 128, 0] + 10 > rgba[206, 128, 1] + 100  # red, and brighter above
    assert truth.mesh.extents.max() == pytest.approx(1)
