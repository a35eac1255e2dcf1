"""Whole runs that are killed, meet a full disk or one another, or run out of memory."""

import json
import multiprocessing
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import objects
import pytest
import rooms
from PIL import Image, ImageDraw

import dcpp
from dcpp.outputs.folder import output_folder

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="needs fork, tmpfs and /proc")]
COMMANDS = ["generate", "mesh", "edit", "scene", "batch"]
KILLS = 3
MODEL = dcpp.ModelOptions(detail=0.25, seed=5)


def run(command, given, folder, version, progress=dcpp.Progress()):  # noqa: B008
    """Writes one of two different results into ``folder``."""
    views, mesh = dcpp.ViewOptions(frames=3 - version, size=32), dcpp.MeshOptions(300 + 100 * version, texture_size=64)
    common, posing = {"model": MODEL, "progress": progress}, dcpp.Posing([0, 180], [0], objects.FOV, objects.DISTANCE)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("dcpp.targets.VIDEO_FRAMES", [6])
        if command == "generate":
            dcpp.generate(given / "shelf/figure", folder, posing=posing, views=views, mesh=mesh, **common)
        elif command == "mesh":
            dcpp.mesh(folder, mesh, **common)
        elif command == "edit":
            dcpp.edit(given / "result", dcpp.EditOptions(0, image=given / f"spot{version}.png"), folder, **common)
        elif command == "scene":
            options = dcpp.SceneOptions(given / "depth.npy", given / "ids.png", **rooms.EXACT)
            dcpp.scene(given / "room.png", folder, options=options, views=views, **common)
        else:
            result = dcpp.batch(given / "shelf", folder.parent, posing=posing, views=views, mesh=mesh, **common)
            for failure in result.failures:
                raise dcpp.DcppError(failure.remarks[0])


def content(folder):
    """The visible files. Of the record, all but the times and the checksum that covers them."""
    files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    files["run.json"] = json.loads(files["run.json"]) | {"seconds": None, "checksum": None}
    return {name: value for name, value in files.items() if not name.startswith(".")}


@dataclass
class Job:
    command: str
    given: Path
    earlier: Path  # holds the first result as figure/, with a file of the user's
    old: dict
    new: dict
    seconds: float

    def placed(self, parent):
        return shutil.copytree(self.earlier, parent / "out") / "figure"

    def run(self, folder):
        run(self.command, self.given, folder, 1)

    def start(self, folder):
        """In another process, which has a hash seed of its own and the libraries loaded."""
        context().set_forkserver_preload(["dcpp.stages", "dcpp.editing.revision", "dcpp.scenes.writing", __name__])
        progress = Starting()
        process = context().Process(target=run, args=(self.command, self.given, folder, 1, progress))
        process.start()
        assert progress.begun.wait(300)
        return process


@cache
def context():
    return multiprocessing.get_context("forkserver")


class Starting(dcpp.Progress):
    def __init__(self):
        self.begun = context().Event()

    def stage(self, name):
        if not hasattr(self, "told"):  # once: to be killed within an event's lock would block its reader
            self.told = True
            self.begun.set()


@pytest.fixture(scope="module")
def given(tmp_path_factory):
    folder = tmp_path_factory.mktemp("given")
    objects.save_pictures(folder / "shelf/figure", objects.views((0, 180), size=64))
    rooms.save(folder, rooms.shot(0, 48))
    run("generate", folder, folder / "result", 0)
    for version, colour in enumerate(("magenta", "cyan")):
        picture = Image.open(folder / "result/inputs/000.png")
        ImageDraw.Draw(picture).circle((28, 38), 4, colour)
        picture.save(folder / f"spot{version}.png")
    return folder


@pytest.fixture(scope="module", params=COMMANDS)
def job(request, given, tmp_path_factory):
    command, earlier = request.param, tmp_path_factory.mktemp("earlier")
    if command in ("generate", "mesh"):
        shutil.copytree(given / "result", earlier / "figure")
    else:
        run(command, given, earlier / "figure", 0)
    (earlier / "figure/views/mine.txt").write_text("mine")
    later, start = shutil.copytree(earlier, tmp_path_factory.mktemp("later") / "out") / "figure", time.monotonic()
    run(command, given, later, 1)
    made = Job(command, given, earlier, content(earlier / "figure"), content(later), time.monotonic() - start)
    assert made.old != made.new and made.new["views/mine.txt"] == b"mine"
    return made


def test_a_killed_run_loses_nothing_and_the_next_gives_the_same_bytes(job, tmp_path):
    folder, moments, killed = job.placed(tmp_path), random.Random(job.command), 0
    for share in range(KILLS):
        process = job.start(folder)
        process.join(job.seconds * (share + moments.random()) / KILLS)
        process.kill()
        process.join()
        killed += process.exitcode < 0
        if (folder / ".dcpp-finished").exists():  # it died while moving its files, which any next run completes
            with pytest.raises(KeyboardInterrupt), output_folder(folder, ()):
                raise KeyboardInterrupt
        assert content(folder) in (job.old, job.new)
    assert killed
    last = job.start(folder)
    last.join()
    assert (last.exitcode, content(folder)) == (0, job.new)


def test_of_two_runs_into_one_folder_the_second_is_turned_away(job, tmp_path):
    folder = job.placed(tmp_path)
    first = job.start(folder)
    while not (folder / ".dcpp-staged").exists():
        assert first.is_alive()
        time.sleep(0.005)
    os.kill(first.pid, signal.SIGSTOP)
    try:
        with pytest.raises(dcpp.DcppError, match="Another dcpp run is writing"):
            job.run(folder)
    finally:
        os.kill(first.pid, signal.SIGCONT)
    first.join()
    assert (first.exitcode, content(folder)) == (0, job.new)


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", disk], capture_output=True).returncode:
        pytest.skip("this user may not mount a tmpfs")
    yield disk
    subprocess.run(["umount", disk], check=True)


def test_a_full_disk_loses_nothing_wherever_it_fills_up(job, small_disk):
    folder, filler = job.placed(small_disk), small_disk / "filler"
    needed = sum(len(job.new[name]) for name in job.new if job.new[name] != job.old.get(name))
    for free in (0, needed * 3 // 4):
        filler.unlink(missing_ok=True)
        filler.write_bytes(bytes(shutil.disk_usage(small_disk).free - free))
        with pytest.raises(dcpp.DcppError, match="is full"):
            job.run(folder)
        assert content(folder) == job.old
        assert not list(folder.glob(".*"))
    filler.unlink()
    job.run(folder)
    assert content(folder) == job.new


SHORT_OF_MEMORY = """
import resource, sys
import dcpp.stages, torch
from dcpp.cli import main
torch.set_num_threads(1)
room = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize() + 400_000_000
resource.setrlimit(resource.RLIMIT_AS, (room, room))
sys.exit(main(sys.argv[1:]))
"""


def test_running_out_of_memory_names_the_option_and_loses_nothing(given, tmp_path):
    folder = shutil.copytree(given / "result", tmp_path / "result")
    line = ["mesh", folder, "--faces", "300", "--texture-size", "8192", "--device", "cpu"]
    done = subprocess.run([sys.executable, "-c", SHORT_OF_MEMORY, *line], capture_output=True, text=True)
    assert (done.returncode, done.stderr.splitlines()[-1]) == (
        1,
        "dcpp: Out of memory. Lower --texture-size or --faces.",
    )
    assert content(folder) == content(given / "result")
