"""The evaluation on composed scenes, from end to end."""

from dataclasses import asdict

from dcpp import __version__
from dcpp.data.objects import split_meshes
from dcpp.evaluation.scene_report import SceneOutcome, SceneReport
from dcpp.options import EvalOptions, ModelOptions
from dcpp.progress import SILENT, Progress
from dcpp.scenes.options import check_scene_model
from dcpp.sharing import on_own_device, one_process_first, shared

SCENES = 100  # by default
FEWEST_PIECES = 3


def evaluate_scenes(
    options: EvalOptions, *, model: ModelOptions = ModelOptions(), progress: Progress = SILENT
) -> SceneReport:
    """Scores the scene model on the meshes of ``options.root`` that training leaves out, or on procedural furniture."""
    check_scene_model(model)
    trained, held_out = split_meshes(options.root) if options.root else ([], [])
    meshes = held_out if len(held_out) >= FEWEST_PIECES else sorted(trained + held_out)
    kind = "that training leaves out" if meshes is held_out else "(all of the folder)"
    furniture = f"{len(meshes)} meshes {kind}" if meshes else "procedural furniture"

    from dcpp.evaluation.lpips import Lpips, fetch_trunk
    from dcpp.evaluation.matching import MATCHER
    from dcpp.evaluation.scene_scoring import score_scene
    from dcpp.scenes.weights import scene_backbone, scene_model_versions

    settings, count, own = asdict(options) | asdict(model), options.limit or SCENES, on_own_device(model)
    with one_process_first():
        backbone = scene_backbone(own)
        lpips = Lpips(fetch_trunk(), own.device) if options.lpips else None

    def score(number: int) -> SceneOutcome:
        progress.stage(f"score scene {number + 1} of {count}")
        return score_scene(number, meshes, backbone, own, lpips)

    about = {"dcpp": __version__, "settings": settings, "models": scene_model_versions(model)}
    return SceneReport(shared(range(count), score), about | {"furniture": furniture, "matcher": MATCHER})
