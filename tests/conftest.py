import os
import shutil
from pathlib import Path

import objects
import pytest

import dcpp
from dcpp.cli import main


@pytest.fixture(scope="session")
def test_data():
    """The folder of public data that DCPP_TEST_DATA names."""
    if not os.environ.get("DCPP_TEST_DATA"):
        pytest.skip("DCPP_TEST_DATA is not set")
    return Path(os.environ["DCPP_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def quick():
    """The real model, on a coarse grid."""
    return dcpp.ModelOptions(detail=0.4)


@pytest.fixture(scope="session")
def pictures(tmp_path_factory):
    """The figure's front and back through a long lens, under names that look like markup. Only to be read."""
    views = objects.views((0, 180), size=192, fov=10, distance=7)
    return objects.save_pictures(tmp_path_factory.mktemp("pictures"), views, ["<b>x&y.png", "[red]x.png"])


@pytest.fixture(scope="session")
def generated(tmp_path_factory, pictures, quick):
    """The ``dcpp.Result`` of one small run on ``pictures``, with 8 views and a mesh in every format. Only to be read.

    The figure lies in the unit box, so the result's frame is close to its own.
    """
    return dcpp.generate(
        pictures,
        tmp_path_factory.mktemp("generated"),
        posing=dcpp.Posing(azimuths=[0, 180]),
        views=dcpp.ViewOptions(frames=8, size=97),
        mesh=dcpp.MeshOptions(faces=2000, texture_size=256, formats=["glb", "obj", "ply", "stl"]),
        model=quick,
    )


@pytest.fixture
def result_copy(generated, tmp_path):
    """A copy of that result's folder, to change."""
    return shutil.copytree(generated.folder, tmp_path / "result")


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Runs the command line in this process, in ``tmp_path``. Returns the status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        capsys.readouterr()
        return main([str(argument) for argument in arguments]), *capsys.readouterr()

    return run
