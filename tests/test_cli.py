import errno
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import typer
from PIL import Image

import dcpp
from dcpp.cli import app
from dcpp.cli.terminal import STAGES, printable


@pytest.fixture
def parsed(cli, monkeypatch):
    """What a command line hands to the API."""

    def parse(line):
        calls = []

        def record(*arguments, **keywords):
            calls.append((arguments, keywords))
            return dcpp.Result("folder", [], [], [])

        monkeypatch.setattr(f"dcpp.pipeline.{line.split()[0]}", record)
        assert cli(*line.split())[0] == 0
        return calls[0]

    return parse


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "line",
    [
        "a.png b.png --azimuths 0 -90 --elevations -30 20.5",
        "a.png b.png --azimuths 0,-90 --elevations -30,20.5",
        "a.png b.png --azimuths=0, -90 --elevations=-30 20.5",
        "--azimuths 0 -90 a.png --elevations -30 --elevations 20.5 b.png",
        "--azimuths 0 -90 --elevations -30 20.5 -- a.png b.png",
    ],
)
def test_lists_take_spaces_commas_and_negative_numbers(parsed, line):
    (images, _), keywords = parsed(f"generate {line}")
    assert [str(image) for image in images] == ["a.png", "b.png"]
    assert keywords["posing"] == dcpp.Posing(azimuths=(0, -90), elevations=(-30, 20.5))


def test_every_option_reaches_the_api(parsed, tmp_path):
    (tmp_path / "m,1.png").touch()
    (_, output), keywords = parsed(
        "generate a b --masks m,1.png m2.png -o out --box 1,2,3,4 --box 5,6,7,8 --fov 20 --distance 3 --no-mesh "
        "--target-azimuths 10 -10 --target-elevations -5 --size 99 --seed 7 --backbone builtin --lifter depth "
        "--conditioning guidance --steps 3"
    )
    posing = keywords["posing"]
    assert (str(output), keywords["mesh"], posing.fov, posing.distance) == ("out", None, 20, 3)
    assert [str(mask) for mask in posing.masks] == ["m,1.png", "m2.png"]
    assert [list(box) for box in posing.boxes] == [[1, 2, 3, 4], [5, 6, 7, 8]]
    assert keywords["views"] == dcpp.ViewOptions(target_azimuths=[10, -10], target_elevations=[-5], size=99)
    assert keywords["model"] == dcpp.ModelOptions(lifter="depth", conditioning="guidance", steps=3, seed=7)


@pytest.mark.parametrize("line", ["--format stl obj out", "out --format stl,obj", "--format stl out --format obj"])
def test_a_list_of_formats_ends_before_the_folder(parsed, line):
    (folder, options), _ = parsed(f"mesh {line} --height 12cm --faces 500")
    assert (str(folder), options.formats, options.height_mm, options.faces) == ("out", ("stl", "obj"), 120, 500)


def test_the_defaults_are_those_of_the_api(parsed):
    _, keywords = parsed("generate a.png")
    records = dcpp.Posing(), dcpp.ViewOptions(), dcpp.MeshOptions(), dcpp.ModelOptions()
    assert tuple(keywords[name] for name in ("posing", "views", "mesh", "model")) == records


MISTAKES = {
    "generate missing.png": "missing.png",
    "generate cut.png": "cut.png",
    "generate text.png": "text.png",
    "generate empty.png": "empty.png",
    "generate a.png a.png --azimuths 0": "--azimuths",
    "generate a.png --azimuths nan": "--azimuths",
    "generate a.png --azimuths": "--azimuths",
    "generate a.png --azimuths east": "--azimuths",
    "generate a.png --elevations 91": "--elevations",
    "generate a.png --target-azimuths inf": "--target-azimuths",
    "generate a.png --target-elevations -91": "--target-elevations",
    "generate a.png --target-elevations 1 2": "--target-elevations",
    "generate a.png --frames 4 --target-azimuths 0": "--frames",
    "generate a.png --frames 0": "--frames",
    "generate a.png --size 100000": "--size",
    "generate a.png --box 1,2,x,4": "--box",
    "generate a.png --box 1,2,3": "--box",
    "generate a.png --backbone zero124": "--backbone zero124 is not available. Choose from: builtin",
    "generate a.png --lifter voxels": "--lifter",
    "generate a.png --conditioning prompt": "--conditioning",
    "generate a.png --backbone-weights missing.ckpt": "missing.ckpt",
    "generate a.png --checkpoint missing.safetensors": "missing.safetensors",
    "generate a.png --device tpu": "--device",
    "generate a.png --steps -1": "--steps",
    "generate a.png --steps 0 --lifter triplane": "--steps",
    "generate a.png -o text.png": "text.png",
    "generate" + " a.png" * 65: "64",
    "mesh missing": "missing",
    "mesh .": "transforms.json",
    "mesh . --format fbx": "--format",
    "mesh . --height tall": "--height",
    "mesh . --faces 3": "--faces",
    "mesh . --device tpu": "--device",
    "edit . --image a.png": "--azimuth",
    "edit . --azimuth 0": "--image",
    "edit . --azimuth 0 --elevation 91 --image a.png": "--elevation",
    "edit missing --azimuth 0 --image a.png": "missing",
    "scene missing.png": "missing.png",
    "scene a.png --depth text.png": "text.png",
    "batch missing": "missing",
    "batch .": "subfolder",
    "eval --dataset faces": "--dataset",
    "eval --root missing": "--root",
    "eval --root . --views 9": "--views",
    "eval --root . --json text.png": "--json",
    "render missing.glb": "missing.glb",
    "bench --device tpu": "--device",
    "paint": "paint",
}


@pytest.fixture
def wrong_files(tmp_path, pictures):
    whole = pictures[0].read_bytes()
    for name, content in {"a.png": whole, "cut.png": whole[: len(whole) // 2], "text.png": b"words"}.items():
        (tmp_path / name).write_bytes(content)
    Image.fromarray(np.zeros((32, 32, 4), np.uint8)).save(tmp_path / "empty.png")


@pytest.mark.parametrize("line", MISTAKES, ids=lambda line: line[:50])
@pytest.mark.usefixtures("wrong_files")
def test_wrong_input_gets_status_2_and_a_line_or_two(cli, tmp_path, line):
    before = sorted(tmp_path.iterdir())
    status, out, error = cli(*line.split())
    message = error[error.index("dcpp: ") :]
    assert (status, out) == (2, "")
    assert MISTAKES[line] in message
    assert len(message.splitlines()) <= 2
    assert sorted(tmp_path.iterdir()) == before


@pytest.mark.usefixtures("wrong_files")
def test_help_and_refusals_import_nothing_heavy(tmp_path):
    commands = ("generate", "mesh", "edit", "scene", "batch", "eval", "render", "train", "bench")
    lines = [*MISTAKES, "--version", "--help", *(f"{command} --help" for command in commands)]
    script = (
        "import sys, dcpp.cli; assert 'numpy' not in sys.modules\n"
        "import dcpp.pipeline, dcpp.editing.run, dcpp.scenes.run; assert 'scipy.ndimage' not in sys.modules\n"
        f"from dcpp.cli import main\nfor line in {lines!r}: main(line.split())\n"
        "print('heavy:', *sorted({'torch', 'trimesh', 'accelerate'} & set(sys.modules)))"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout.splitlines()[-1] == "heavy:"


def test_the_package_runs_as_a_module():
    done = subprocess.run([sys.executable, "-m", "dcpp", "--version"], capture_output=True, text=True, check=True)
    assert done.stdout == f"dcpp {dcpp.__version__}\n"


def test_every_stage_has_words():
    source = "".join(path.read_text() for path in Path(dcpp.__file__).parent.rglob("*.py"))
    assert set(re.findall(r'\bstage\("([^"]+)"\)', source)) == STAGES.keys()


def test_the_manual_names_every_command_and_option():
    manual = "".join(path.read_text("utf-8") for path in (Path(__file__).parents[1] / "docs").glob("*.md"))
    for name, command in typer.main.get_command(app).commands.items():
        options = [(*each.opts, *each.secondary_opts) for each in command.params if each.opts[0].startswith("-")]
        assert f"`dcpp {name}`" in manual
        assert not [flags for flags in options if not any(f"`{flag}" in manual for flag in flags)]


def test_names_in_messages_stay_text(cli):
    assert "[red]x:smile:[/b].png" in cli("generate", "[red]x:smile:[/b].png")[2]
    assert "\x1b" not in cli("generate", "\x1b[2Jx.png")[2]
    assert printable("a\x1b[2J\udcff\r\né") == "a\\x1b[2J\\udcff\\r\né"


def test_progress_and_agreement_go_to_standard_error_and_paths_to_standard_output(cli, result_copy):
    status, out, error = cli("mesh", "result", "--faces", 500, "--texture-size", 64, "--format", "stl")
    assert (status, out.replace("\\", "/")) == (0, "result/mesh.stl\n")
    assert "Baking the texture" in error
    assert "<b>x&y.png: azimuth 0, elevation 0, outline IoU 0.9" in error
    assert "[red]x.png: azimuth 180" in error


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (KeyboardInterrupt(), "Interrupted"),
        (MemoryError(), "Lower --size"),
        (torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 GiB"), "pictures; or use --device cpu"),
        (lambda: torch.empty(2**60, dtype=torch.uint8), "Lower --size"),
        (OSError(errno.ENOSPC, "No space left on device"), "is full"),
    ],
)
def test_a_fault_gets_status_1_and_loses_nothing(cli, monkeypatch, pictures, result_copy, fault, words):
    def fail(*_):
        raise fault() if callable(fault) else fault

    before = contents(result_copy)
    monkeypatch.setattr("dcpp.predict.reconstruct", lambda *_, **__: fail())
    status, out, error = cli("generate", *pictures, "--azimuths", 0, 180, "-o", result_copy)
    assert (status, out) == (1, "")
    assert words in error.splitlines()[-1]
    assert contents(result_copy) == before


def test_a_missing_gpu_and_a_damaged_checkpoint_are_named(cli, pictures, tmp_path):
    (tmp_path / "damaged.safetensors").write_bytes(b"\x80\x04not tensors")
    absent = f"cuda:{torch.cuda.device_count()}" if torch.cuda.is_available() else "cuda"
    for option, value in (("--device", absent), ("--checkpoint", "damaged.safetensors")):
        status, _, error = cli("generate", pictures[0], option, value)
        assert status == 2
        assert value in error.splitlines()[-1]
    assert [path.name for path in tmp_path.iterdir()] == ["damaged.safetensors"]
