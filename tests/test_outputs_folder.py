import errno
import hashlib
import itertools
import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from dcpp.errors import DcppError, InputError
from dcpp.outputs.folder import is_free, new_output, output_folder
from dcpp.outputs.record import Record, write_record

OLD = {"mesh.glb": "old", "views/000.png": "old 0", "views/001.png": "old 1", "instances/000.png": "old ids"}
NEW = {"mesh.glb": "new", "views/000.png": "new 0", "inputs/000.png": "new input"}


def put(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def run(folder, files, update=False, meanwhile=lambda: None, **facts):
    with output_folder(folder, files, update=update) as output:
        put(output.staged, files)
        output.facts.update(facts)
        meanwhile()


def content(folder):
    """Every file but run.json, hidden ones included."""
    paths = [path for path in folder.rglob("*") if path.is_file() and path.name != "run.json"]
    return {path.relative_to(folder).as_posix(): path.read_text() for path in paths}


def record(folder):
    return json.loads((folder / "run.json").read_text())


def raising(error):
    def act():
        raise error

    return act


@pytest.fixture
def out(tmp_path):
    run(tmp_path / "out", OLD, seed=1)
    return tmp_path / "out"


def test_the_record_has_the_format_the_facts_and_every_hash(out):
    hashes = {name: hashlib.sha256(text.encode()).hexdigest() for name, text in OLD.items()}
    assert record(out).items() >= {"format": 1, "seed": 1, "files": hashes}.items()


def test_the_record_is_strict_json_with_no_absolute_path(tmp_path):
    paths = [tmp_path / "a.png", "/home/me/b.png", r"C:\Users\me\c.png", "views/d.png"]
    run(tmp_path, {}, inputs={"paths": paths}, scores=(np.float32(0.5), np.array([np.inf, 1])))
    assert record(tmp_path)["inputs"] == {"paths": ["a.png", "b.png", "c.png", "views/d.png"]}
    assert record(tmp_path)["scores"] == [0.5, [None, 1]]


def test_a_run_replaces_the_earlier_result_and_leaves_the_users_files(out):
    mine = {"front.png": "mine", "views/notes.txt": "mine"}
    put(out, mine)
    run(out, NEW)
    assert content(out) == NEW | mine
    assert not (out / "instances").exists()
    assert "seed" not in record(out)


def test_a_changed_file_that_is_stale_stays_and_is_the_users_from_then_on(out):
    put(out, {"views/001.png": "retouched"})
    run(out, NEW)
    assert content(out) == NEW | {"views/001.png": "retouched"}
    assert not is_free(out, "views/001.png")


def test_an_update_adds_and_replaces_and_keeps_the_rest(out):
    put(out, {"views/001.png": "retouched"})
    run(out, {"mesh.glb": "finer", "mesh.stl": "solid"}, update=True, faces=9)
    assert content(out) == OLD | {"mesh.glb": "finer", "mesh.stl": "solid", "views/001.png": "retouched"}
    assert (record(out)["seed"], record(out)["faces"]) == (1, 9)
    run(out, NEW)
    assert content(out) == NEW | {"views/001.png": "retouched"}


def test_an_update_never_adopts_another_tools_files(tmp_path):
    theirs = {"transforms.json": "theirs", "views/000.png": "theirs"}
    put(tmp_path, theirs)
    for text in ("first", "second"):
        run(tmp_path, {"mesh.glb": text}, update=True)
    run(tmp_path, {"index.html": "page"})
    assert content(tmp_path) == theirs | {"index.html": "page"}


@pytest.mark.parametrize(
    ("name", "text"),
    [("mesh.glb", "sculpted"), ("inputs/000.png", "mine"), ("inputs", "a file")]
    + [("run.json", text) for text in ("{", "[]", "3", '"text"', '{"format": "x"}')],
)
def test_a_file_in_the_way_is_refused_before_the_work(out, name, text):
    put(out, {name: text})
    with pytest.raises(InputError, match=r"is in the way.*-o"):
        run(out, NEW, meanwhile=raising(AssertionError("the work began")))
    assert (out / name).read_text() == text
    assert content(out) == OLD | ({} if name == "run.json" else {name: text})


def test_a_record_with_the_users_note_is_not_overwritten(out):
    put(out, {"run.json": json.dumps(record(out) | {"note": "the good one"})})
    with pytest.raises(InputError, match=r"run\.json is in the way:"):
        run(out, NEW)


def test_a_newer_format_is_refused(out):
    put(out, {"run.json": json.dumps(record(out) | {"format": 2})})
    with pytest.raises(InputError, match="Update dcpp"):
        run(out, NEW)


@pytest.mark.parametrize("name", ["mesh.glb", "views"])
def test_a_link_is_neither_followed_nor_replaced(out, tmp_path, name):
    (out / name).symlink_to((out / name).rename(tmp_path / name))
    with pytest.raises(InputError, match=f"{name} is in the way"):
        run(out, NEW)
    run(out, {})
    assert (out / name).is_symlink()
    assert content(tmp_path).items() >= {key: text for key, text in OLD.items() if key.startswith(name)}.items()


def test_a_record_cannot_reach_outside_its_folder(out, tmp_path):
    put(tmp_path, {"thesis.txt": "old"})
    names = ["../thesis.txt", str(tmp_path / "thesis.txt")]
    write_record(out, Record({}, dict.fromkeys(names, record(out)["files"]["mesh.glb"])))
    run(out, {})
    assert (tmp_path / "thesis.txt").exists()


def test_a_change_during_the_run_loses_neither_result(out):
    with pytest.raises(InputError, match=r"mesh\.glb is in the way.*set_aside"):
        run(out, NEW, meanwhile=lambda: put(out, {"mesh.glb": "sculpted"}))
    assert content(out) == OLD | {"mesh.glb": "sculpted"} | {f"set_aside/{name}": text for name, text in NEW.items()}


@pytest.mark.parametrize(
    ("error", "reported"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (ValueError(), ValueError), (OSError(errno.ENOSPC, "full"), DcppError)],
)
def test_a_failed_run_leaves_no_trace(out, tmp_path, error, reported):
    for folder in (out, tmp_path / "deep" / "new"):
        with pytest.raises(reported):
            run(folder, NEW, meanwhile=raising(error))
    assert content(out) == OLD
    assert list(tmp_path.iterdir()) == [out]


def test_a_file_in_place_of_the_folder_is_refused(out):
    for folder in (out / "mesh.glb", out / "mesh.glb" / "below"):
        with pytest.raises(InputError, match="Cannot write to"):
            run(folder, NEW)
    assert content(out) == OLD


def test_a_second_run_is_turned_away_and_the_first_goes_on(out):
    def intrude():
        for _ in range(2):
            with pytest.raises(InputError, match="Another dcpp run"):
                run(out, {"mesh.glb": "second"})

    run(out, NEW, meanwhile=intrude)
    assert content(out) == NEW


def test_without_a_folder_every_run_gets_a_new_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for source in ("a/front.png", "b/front.png"):
        with new_output(Path(source)) as output:
            put(output.staged, {"mesh.glb": source})
    with suppress(ValueError), new_output(Path("failed.png")):
        raise ValueError
    assert content(tmp_path) == {"front_3d/mesh.glb": "a/front.png", "front_3d_2/mesh.glb": "b/front.png"}
    assert len(list(tmp_path.iterdir())) == 2


def stopping_at(step, stop, monkeypatch):
    """Calls ``stop`` in place of change number ``step`` to the file system."""
    count = itertools.count()

    def watched(change):
        return lambda *args, **options: stop() if next(count) == step else change(*args, **options)

    for name in ("rename", "replace", "unlink", "rmdir", "mkdir", "fsync"):
        monkeypatch.setattr(os, name, watched(getattr(os, name)))


def test_ctrl_c_at_any_step_leaves_one_whole_result(tmp_path, monkeypatch):
    for step in itertools.count():
        folder = tmp_path / str(step)
        run(folder, OLD)
        with monkeypatch.context() as patch, suppress(KeyboardInterrupt):
            stopping_at(step, raising(KeyboardInterrupt), patch)
            run(folder, NEW)
            break
        assert {name: text for name, text in content(folder).items() if name[0] != "."} in (OLD, NEW)
        run(folder, {"mesh.glb": "next"})
        assert content(folder) == {"mesh.glb": "next"}
    assert step > 15


KILLED_RUN = """
import os, sys, pathlib, types
import test_outputs_folder as tests
tests.stopping_at(int(sys.argv[2]), lambda: os._exit(9), types.SimpleNamespace(setattr=setattr))
tests.run(pathlib.Path(sys.argv[1]), tests.NEW)
"""


@pytest.mark.slow
def test_death_at_any_step_loses_nothing_and_blocks_nothing(tmp_path):
    outcomes = []
    for step in itertools.count():
        folder = tmp_path / str(step)
        run(folder, OLD)
        status = subprocess.run([sys.executable, "-c", KILLED_RUN, folder, str(step)], cwd=Path(__file__).parent)
        if status.returncode == 0:
            break
        assert status.returncode == 9
        run(folder, {}, update=True)
        outcomes.append([OLD, NEW].index(content(folder)))
        assert all(is_free(folder, name) for name in content(folder))
    assert outcomes == sorted(outcomes)
    assert set(outcomes) == {0, 1}


def test_a_file_changed_after_a_killed_move_stays(out, tmp_path):
    run(tmp_path / "other", NEW)
    (tmp_path / "other").rename(out / ".dcpp-finished")
    put(out, {"mesh.glb": "sculpted"})
    run(out, {}, update=True)
    assert content(out) == NEW | {"mesh.glb": "sculpted", "set_aside/mesh.glb": "new"}
    assert not is_free(out, "mesh.glb")
