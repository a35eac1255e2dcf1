"""The package as a user gets it. The dependencies are those of the environment that runs the tests."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
import trimesh

pytestmark = pytest.mark.slow
PROJECT = Path(__file__).parents[1]
NO_NETWORK = """import sys
def refuse(event, _):
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise SystemExit("dcpp used the network")
sys.addaudithook(refuse)
"""


def run(*command, **keywords):
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, **keywords)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def source(tmp_path):
    """A repository with the checkout's files as they are now, but for those that git ignores."""
    for name in run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=PROJECT).split("\0"):
        if (PROJECT / name).is_file():
            (tmp_path / "source" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(PROJECT / name, tmp_path / "source" / name)
    for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--no-verify", "-m", "all"]):
        run("git", "-c", "user.name=test", "-c", "user.email=test@example.com", *command, cwd=tmp_path / "source")
    return tmp_path / "source"


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_copy_runs_the_example_offline_with_no_compiler(tmp_path, source, origin):
    pip, home = (sys.executable, "-m", "pip"), tmp_path / "environment"
    if origin == "wheel":
        run(*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, source)
    package = next(tmp_path.glob("dcpp-*-py3-none-any.whl")) if origin == "wheel" else f"git+{source.as_uri()}"
    venv.create(home, symlinks=os.name != "nt")
    scripts, site = (Path(sysconfig.get_path(kind, "venv", {"base": str(home)})) for kind in ("scripts", "purelib"))
    run(*pip, "--python", home, "install", "--no-deps", package)
    shutil.copytree(source / "examples", tmp_path / "work")
    source.rename(tmp_path / "gone")
    # A folder that a .pth file names is searched, but its own .pth files, such as an editable install's, are not read
    (site / "outside.pth").write_text(f"{sysconfig.get_path('purelib')}\nimport no_network\n")
    (site / "no_network.py").write_text(NO_NETWORK)

    environment = {key: value for key, value in os.environ.items() if key in ("SYSTEMROOT", "OMP_NUM_THREADS")}
    place = {"cwd": tmp_path / "work", "env": environment | {"PATH": str(scripts), "HOME": str(tmp_path)}}
    script = (
        "import dcpp.data.gso as g, dcpp_models as m; print(len(g.paper_objects()), g.__file__, m.__file__, sep='\\n')"
    )
    count, *modules = run(scripts / "python", "-c", script, **place).splitlines()
    assert count == "30"
    assert all(Path(module).is_relative_to(site) for module in modules)
    assert (site / "dcpp/evaluation/lpips_heads.safetensors").is_file()

    out = run(scripts / "dcpp", "generate", "front.png", "back.png", "--azimuths", 0, 180, **place)
    folder = tmp_path / "work" / out.strip()
    assert len(list(folder.glob("views/*.png"))) == 16
    assert (folder / "turntable.mp4").stat().st_size > 10_000
    assert trimesh.load(folder / "mesh.glb", force="mesh").volume > 0.03
