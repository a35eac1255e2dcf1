"""A few pictures of an object in; new views, a turntable video and a textured mesh out.

The public names are imported when first used, so that ``import dcpp`` costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.3.0"

if TYPE_CHECKING:
    from dcpp.batching import batch as batch
    from dcpp.editing.options import EditOptions as EditOptions
    from dcpp.editing.run import edit as edit
    from dcpp.errors import DcppError as DcppError
    from dcpp.errors import InputError as InputError
    from dcpp.evaluation.run import evaluate as evaluate
    from dcpp.inputs.posed import Posing as Posing
    from dcpp.options import EvalOptions as EvalOptions
    from dcpp.options import MeshOptions as MeshOptions
    from dcpp.options import ModelOptions as ModelOptions
    from dcpp.options import RenderOptions as RenderOptions
    from dcpp.options import TrainOptions as TrainOptions
    from dcpp.options import ViewOptions as ViewOptions
    from dcpp.pipeline import generate as generate
    from dcpp.pipeline import mesh as mesh
    from dcpp.progress import Progress as Progress
    from dcpp.rendering import render as render
    from dcpp.result import Result as Result
    from dcpp.scenes.options import SceneOptions as SceneOptions
    from dcpp.scenes.run import scene as scene
    from dcpp.timing.cases import BenchOptions as BenchOptions
    from dcpp.timing.run import bench as bench
    from dcpp.training.run import train as train
else:
    _HOMES = {
        "batch": "batching",
        "EditOptions": "editing.options",
        "edit": "editing.run",
        "SceneOptions": "scenes.options",
        "scene": "scenes.run",
        "DcppError": "errors",
        "InputError": "errors",
        "evaluate": "evaluation.run",
        "Posing": "inputs.posed",
        "EvalOptions": "options",
        "MeshOptions": "options",
        "ModelOptions": "options",
        "RenderOptions": "options",
        "TrainOptions": "options",
        "ViewOptions": "options",
        "generate": "pipeline",
        "mesh": "pipeline",
        "Progress": "progress",
        "render": "rendering",
        "Result": "result",
        "BenchOptions": "timing.cases",
        "bench": "timing.run",
        "train": "training.run",
    }
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'dcpp' has no attribute {name!r}")
        return getattr(import_module(f"dcpp.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *_HOMES})
