"""Times each case in a new process. This one imports nothing heavy: a child's peak memory starts at its parent's."""

import itertools
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from dcpp.errors import DcppError, InputError
from dcpp.progress import SILENT, Progress
from dcpp.timing.cases import API, CASES, EARLIER, GIVEN, BenchOptions, Case
from dcpp.timing.report import Cost, Timings

ON_A_DEVICE = ("generate", "mesh", "edit", "scene", "batch", "eval", API)


def bench(options: BenchOptions = BenchOptions(), *, progress: Progress = SILENT) -> Timings:
    """The time and peak memory of whole commands and of their stages, on inputs that it makes in a temporary folder."""
    if os.name != "posix":
        raise DcppError("dcpp bench needs Linux or macOS, which say what a process has cost.")
    cases, costs = {name: CASES[name] for name in options.chosen}, {}
    with TemporaryDirectory(prefix="dcpp-bench-") as temporary:
        root = Path(temporary)
        progress.stage("make the inputs")
        wanted = sorted({each for case in cases.values() for each in _inputs_of(case)})
        command = [sys.executable, "-m", "dcpp.timing.materials", options.device, *map(str, wanted)]
        made = subprocess.run(command, cwd=root, capture_output=True, text=True)
        if made.returncode:
            raise (InputError if made.returncode == 2 else DcppError)(_last_line(made.stderr))
        for number, (name, case) in enumerate(cases.items(), start=1):
            progress.stage(f"time {name} ({number} of {len(cases)})")
            for each in _inputs_of(case):  # copies, since a command may write into its input
                shutil.copytree(root / each, root / name / each)
            if EARLIER in case.line:
                shutil.copytree(next((root / "generate").glob("*_3d")), root / name / EARLIER)
            costs[name] = _measure(case, root / name, options.device)
    return Timings(json.loads(made.stdout), costs)


def _inputs_of(case: Case) -> set[Path]:
    return {Path(*Path(word).parts[:2]) for word in case.words if word.startswith(GIVEN)}


def _measure(case: Case, folder: Path, device: str) -> dict[str, Cost]:
    """By stage. A stage that comes again counts once, with the sum of its times."""
    import resource

    from dcpp.timing.probe import Mark

    words = case.words + ["--device", device] * (case.words[0] in ON_A_DEVICE)
    folder.mkdir(exist_ok=True)
    start = Mark.of("start", resource.struct_rusage((0,) * 16))
    command = [sys.executable, "-m", "dcpp.timing.probe", "marks.json", *words]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as child:
        assert child.stdout is not None
        said = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode, end = os.waitstatus_to_exitcode(status), Mark.of("end", usage)
    if child.returncode != case.status:
        raise DcppError(f"dcpp {case.line} ended with status {child.returncode}:\n{_last_line(said)}")
    marks = [Mark(*each) for each in json.loads((folder / "marks.json").read_text())]
    marks = marks if words[0] == API else [start, *marks, end]
    stages: dict[str, Cost] = {}
    for first, after in itertools.pairwise(marks):
        cost = Cost(after.wall - first.wall, after.cpu - first.cpu, after.megabytes)
        stages[first.stage] = stages.get(first.stage, Cost()) + cost
    return stages


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2]
