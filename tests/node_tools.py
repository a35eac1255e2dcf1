"""The checkers that run on Node.js: the Khronos validator and a browser. ``npm ci`` installs them."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
VALIDATE = """
const bytes = new Uint8Array(require("fs").readFileSync(process.argv[1]));
require("gltf-validator").validateBytes(bytes).then((report) => console.log(JSON.stringify(report.issues)));
"""


def _node(*arguments):
    if not shutil.which("node") or not (ROOT / "node_modules").is_dir():
        pytest.skip("needs Node.js and `npm ci`")
    return json.loads(subprocess.run(["node", *arguments], cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout)


def khronos_complaints(path):
    """Errors and warnings."""
    return [message for message in _node("-e", VALIDATE, path)["messages"] if message["severity"] < 2]


def browse(page, pictures):
    """What ``browse.cjs`` reports. Its screenshots go into the folder ``pictures``."""
    chromium = shutil.which("chromium") or pytest.skip("needs chromium on the PATH")
    return _node(ROOT / "tests/browse.cjs", chromium, page.as_uri(), pictures)
