import json
import os
import shutil
import socket
import subprocess
import sys

import objects
import pytest

import dcpp
from dcpp.outputs.folder import output_folder

SMALL = ["--frames", "2", "--size", "32", "--faces", "300", "--texture-size", "64", "--steps", "0"]


@pytest.fixture
def shelf(tmp_path):
    """Two objects that are posed in different ways, and a damaged one between them."""
    folder = tmp_path / "shelf"
    objects.save_pictures(folder / "[red]a", objects.views((0, 180), size=64), ["front.png", "back.png"])
    objects.save_posed(folder / "c", objects.views((0, 90, 200), size=64))
    for name in ("b/front.png", ".hidden/front.png", "notes.txt"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("words")
    return folder


@pytest.fixture
def calls(monkeypatch):
    """The objects that reach ``generate``, which here only leaves a small result."""
    made = []

    def generate(pictures, output, **_):
        made.append(output.name)
        with output_folder(output, ["turntable.mp4"]) as out:
            (out.staged / "turntable.mp4").write_text(str(len(made)))
            out.facts.update(inputs=[], notes=[])

    monkeypatch.setattr("dcpp.pipeline.generate", generate)
    return made


def test_a_bad_object_stops_nothing_and_the_others_are_as_generate_makes_them(shelf, tmp_path, quick, monkeypatch):
    options = {"views": dcpp.ViewOptions(frames=2, size=32), "mesh": None, "model": quick}
    alone = dcpp.generate(shelf / "[red]a", tmp_path / "alone", **options)
    for reader in ("dcpp.networks.weights.load_file", "dcpp.diffusion.loading.load_model"):
        monkeypatch.setattr(reader, None)  # the models are in memory by now
    result = dcpp.batch(shelf, tmp_path / "out", **options)
    assert [(item.name, item.status) for item in result.items] == [("[red]a", "made"), ("b", "refused"), ("c", "made")]
    assert "front.png is not a picture" in result.failures[0].remarks[0]
    assert (result.items[0].folder / "views/001.png").read_bytes() == alone.views[1].read_bytes()
    assert [each.azimuth for each in result.items[2].inputs] == [0, 90, 200]
    assert not (tmp_path / "out/b").exists()
    again = dcpp.batch(shelf, tmp_path / "out", **options)
    assert [(item.status, item.inputs) for item in again.items[::2]] == [
        ("skipped", i.inputs) for i in result.items[::2]
    ]


def test_a_second_run_redoes_only_what_changed(cli, shelf, calls, tmp_path):
    def redone(*options):
        calls.clear()
        cli("batch", shelf, *options)
        return calls

    assert redone() == ["[red]a", "c"]
    (shelf / "c/picture_a.png").touch()
    (tmp_path / "shelf_3d/c/mine.txt").touch()
    assert redone() == []
    shutil.copy(shelf / "c/picture_a.png", shelf / "[red]a/back.png")
    assert redone() == ["[red]a"]
    (shelf / "c/transforms.json").write_text((shelf / "c/transforms.json").read_text().replace("32.0", "31.0"))
    assert redone() == ["c"]
    (tmp_path / "shelf_3d/c/turntable.mp4").unlink()
    assert redone() == ["c"]
    assert redone("--size", 64) == ["[red]a", "c"]
    assert redone("--size", 64) == []


def test_a_mask_that_the_cameras_file_names_counts_among_an_objects_files(shelf, calls, tmp_path):
    listed = json.loads((shelf / "c/transforms.json").read_text())
    listed["frames"][0]["mask_path"] = "cut/a.png"
    (shelf / "c/transforms.json").write_text(json.dumps(listed))
    for azimuth in (0, 0, 10):
        objects.save_pictures(shelf / "c/cut", objects.views([azimuth], size=64), ["a.png"])
        dcpp.batch(shelf, tmp_path / "out")
    assert calls == ["[red]a", "c", "c"]


def test_a_result_that_the_user_put_in_place_of_the_batchs_is_kept(shelf, calls, tmp_path):
    dcpp.batch(shelf, tmp_path / "out")
    dcpp.pipeline.generate([], tmp_path / "out/c")
    mended = dcpp.batch(shelf, tmp_path / "out").items[2]
    assert (mended.status, "another run" in mended.remarks[0]) == ("skipped", True)
    assert (mended.folder / "turntable.mp4").read_text() == "3"
    shutil.rmtree(mended.folder)
    assert dcpp.batch(shelf, tmp_path / "out").items[2].status == "made"


def test_the_table_and_the_status_tell_of_failures(cli, shelf, calls, monkeypatch):
    status, out, _ = cli("batch", shelf, "-o", "out")
    assert (status, out.splitlines()[-1]) == (2, "out")
    assert all(words in out for words in ("[red]a", "2 made, 1 refused"))
    shutil.rmtree(shelf / "b")
    assert cli("batch", shelf, "-o", "out")[0] == 0
    monkeypatch.setattr("dcpp.pipeline.generate", lambda *_, **__: 1 / 0)
    status, out, error = cli("batch", shelf, "-o", "other")
    assert (status, "2 failed" in out, "c: ZeroDivisionError" in error) == (1, True, True)


def test_an_object_that_runs_out_of_memory_names_the_options(shelf, tmp_path, monkeypatch):
    monkeypatch.setattr("dcpp.pipeline.generate", lambda *_, **__: bytearray(2**60))
    first = dcpp.batch(shelf, tmp_path / "out").items[0]
    assert (first.status, first.remarks[0][:27]) == ("failed", "Out of memory. Lower --size")


def test_folders_of_one_name_get_results_of_their_own(cli, shelf, calls, tmp_path, monkeypatch):
    other = shutil.copytree(shelf, tmp_path / "elsewhere/shelf")
    assert [cli("batch", each)[1].split()[-1] for each in (shelf, other, shelf)] == [
        "shelf_3d",
        "shelf_3d_2",
        "shelf_3d",
    ]
    monkeypatch.chdir(shelf)
    assert [[item.name for item in dcpp.batch(".").items] for _ in range(2)] == [["[red]a", "b", "c"]] * 2
    assert cli("batch", ".", "-o", shelf)[0] == 2


def launched(processes, *arguments, cwd):
    """Runs dcpp under ``accelerate launch``, on the loopback interface. ``--multi_gpu`` is what starts several."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = ["--main_process_ip", "127.0.0.1", "--main_process_port", str(probe.getsockname()[1])]
    launcher = ["-m", "accelerate.commands.launch", "--multi_gpu", "--num_processes", str(processes), *address]
    command = [sys.executable, *(launcher if processes > 1 else ()), "-m", "dcpp", *map(str, arguments)]
    loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo", "OMP_NUM_THREADS": "1"}
    return subprocess.run(command, cwd=cwd, env=os.environ | loopback, capture_output=True, text=True, timeout=900)


@pytest.mark.slow
def test_two_processes_make_the_batch_of_one(shelf, tmp_path):
    (shelf / "b").rename(shelf / "d")  # so that each process has a good object
    one, two = (launched(count, "batch", shelf, "-o", count, *SMALL, cwd=tmp_path) for count in (1, 2))
    assert (one.returncode, two.returncode != 0) == (2, True)
    assert one.stdout.count("2 made, 1 refused") == two.stdout.count("2 made, 1 refused") == 1, two.stderr
    assert two.stderr.count("Make c") == 1
    for name in ("[red]a", "c"):
        files = [json.loads((tmp_path / count / name / "run.json").read_text())["files"] for count in "12"]
        assert files[0] == files[1]
        assert "mesh.glb" in files[0]


@pytest.mark.slow
def test_two_processes_give_the_scores_of_one(tmp_path):
    for name, turn in (("a", 0), ("b", 90)):
        views = [objects.view(turn + 22.5 * index, 30, 256, fov=49.134, distance=1.5) for index in range(16)]
        objects.save_pictures(tmp_path / "root" / name, views, [f"{index:03d}.png" for index in range(16)])
    for count in (1, 2):
        options = ["--root", "root", "--views", 2, "--no-lpips", "--steps", 0, "--json", f"{count}.json"]
        done = launched(count, "eval", *options, cwd=tmp_path)
        assert (done.returncode, done.stdout.count("2 scored"), done.stderr.count("Score b")) == (0, 1, 1), done.stderr
    assert (tmp_path / "1.json").read_bytes() == (tmp_path / "2.json").read_bytes()
