"""The evaluation from end to end."""

from dataclasses import asdict
from typing import TYPE_CHECKING

from dcpp import __version__
from dcpp.data.gso import Scan, cached_scans, find_scans
from dcpp.errors import InputError
from dcpp.evaluation.protocol import PUBLISHED_ELEVATION, Case
from dcpp.evaluation.report import Outcome, Report
from dcpp.options import EvalOptions, ModelOptions
from dcpp.progress import SILENT, Progress
from dcpp.sharing import on_own_device, one_process_first, shared

if TYPE_CHECKING:
    from dcpp.evaluation.scene_report import SceneReport


def evaluate(
    options: EvalOptions = EvalOptions(), *, model: ModelOptions = ModelOptions(), progress: Progress = SILENT
) -> "Report | SceneReport":
    """Scores the model on Google Scanned Objects, for every number of inputs at every elevation, or on scenes.

    The processes of ``accelerate launch`` share the objects, and each gets the whole report.
    """
    if options.dataset == "scenes":
        from dcpp.evaluation.scenes import evaluate_scenes

        return evaluate_scenes(options, model=model, progress=progress)
    with one_process_first():
        scans = (find_scans(options.root) if options.root else cached_scans(options.limit, progress.stage))[
            : options.limit
        ]
    if any(scan.published for scan in scans) and set(options.elevations) != {PUBLISHED_ELEVATION}:
        raise InputError(
            f"--root {options.root} holds published renders, which exist only at elevation {PUBLISHED_ELEVATION:g}.\n"
            "Leave out --elevations, or give a folder of GSO's own downloads."
        )

    from dcpp.devices import check_device
    from dcpp.evaluation.lpips import Lpips, fetch_trunk
    from dcpp.evaluation.scoring import read_truth, score_object
    from dcpp.predict import model_versions

    own = on_own_device(model)
    check_device(own.device)
    with one_process_first():
        lpips = Lpips(fetch_trunk(), own.device) if options.lpips else None
        about = {"dcpp": __version__, "settings": asdict(options) | asdict(model), "models": model_versions(own)}

    def score(scan: Scan) -> list[Outcome]:
        progress.stage(f"score {scan.name} ({scans.index(scan) + 1} of {len(scans)})")
        outcomes = []
        for elevation in dict.fromkeys(options.elevations):
            cases = [Case(count, elevation) for count in dict.fromkeys(options.views)]
            for outcome in score_object(scan, read_truth(scan, elevation), cases, own, lpips):
                progress.note(outcome.summary())
                outcomes.append(outcome)
        return outcomes

    return Report([outcome for outcomes in shared(scans, score) for outcome in outcomes], about)
