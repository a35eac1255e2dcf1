"""The evaluation from end to end."""

from dataclasses import asdict

from dcpp import __version__
from dcpp.data.gso import cached_scans, find_scans
from dcpp.errors import InputError
from dcpp.evaluation.protocol import PUBLISHED_ELEVATION, Case
from dcpp.evaluation.report import Outcome, Report
from dcpp.options import EvalOptions, ModelOptions
from dcpp.progress import SILENT, Progress


def evaluate(
    options: EvalOptions = EvalOptions(), *, model: ModelOptions = ModelOptions(), progress: Progress = SILENT
) -> Report:
    """Scores the model on Google Scanned Objects, for every number of inputs at every elevation."""
    scans = find_scans(options.root)[: options.limit] if options.root else cached_scans(options.limit, progress.stage)
    if any(scan.published for scan in scans) and set(options.elevations) != {PUBLISHED_ELEVATION}:
        raise InputError(
            f"--root {options.root} holds published renders, which exist only at elevation {PUBLISHED_ELEVATION:g}.\n"
            "Leave out --elevations, or give a folder of GSO's own downloads."
        )

    from dcpp.evaluation.lpips import Lpips, fetch_trunk
    from dcpp.evaluation.scoring import read_truth, score_object
    from dcpp.predict import check_device, model_versions

    check_device(model.device)
    lpips = Lpips(fetch_trunk(), model.device) if options.lpips else None
    about = {"dcpp": __version__, "settings": asdict(options) | asdict(model), "models": model_versions(model)}
    outcomes: list[Outcome] = []
    for number, scan in enumerate(scans, start=1):
        progress.stage(f"score {scan.name} ({number} of {len(scans)})")
        for elevation in dict.fromkeys(options.elevations):
            cases = [Case(count, elevation) for count in dict.fromkeys(options.views)]
            for outcome in score_object(scan, read_truth(scan, elevation), cases, model, lpips):
                progress.note(outcome.summary())
                outcomes.append(outcome)
    return Report(outcomes, about)
