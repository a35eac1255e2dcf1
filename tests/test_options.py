import ast
from pathlib import Path

import numpy as np
import pytest

import dcpp


@pytest.mark.parametrize(
    ("record", "values", "named"),
    [
        (dcpp.ViewOptions, {"size": 8}, "--size"),
        (dcpp.ViewOptions, {"size": 64.5}, "--size"),
        (dcpp.ViewOptions, {"size": None}, "--size"),
        (dcpp.ViewOptions, {"target_azimuths": []}, "--target-azimuths"),
        (dcpp.ViewOptions, {"target_azimuths": "0 90"}, "--target-azimuths"),
        (dcpp.ViewOptions, {"target_azimuths": np.array([0, np.inf], np.float32)}, "--target-azimuths"),
        (dcpp.ViewOptions, {"target_azimuths": range(1001)}, "--target-azimuths"),
        (dcpp.MeshOptions, {"formats": ["glb", "fbx"]}, "--format fbx"),
        (dcpp.MeshOptions, {"height": "0mm"}, "--height"),
        (dcpp.MeshOptions, {"height": "-3cm"}, "--height"),
        (dcpp.ModelOptions, {"backbone": "sv3d"}, "--backbone"),
        (dcpp.ModelOptions, {"device": "gpu"}, "--device"),
        (dcpp.TrainOptions, {"device": "mps"}, "--device"),
        (dcpp.ModelOptions, {"seed": -1}, "--seed"),
        (dcpp.EvalOptions, {"views": [0]}, "--views"),
    ],
)
def test_the_api_refuses_what_the_command_line_does(record, values, named):
    with pytest.raises(dcpp.InputError, match=named):
        record(**values)


def test_values_take_their_fields_types():
    assert dcpp.ViewOptions(target_azimuths=np.arange(2), target_elevations=5, size=np.int64(64)) == dcpp.ViewOptions(
        target_azimuths=(0.0, 1.0), target_elevations=(5.0,), size=64
    )
    assert dcpp.MeshOptions(formats="stl").formats == ("stl",)
    assert dcpp.EvalOptions(root="scans").root == Path("scans")


@pytest.mark.parametrize(("height", "mm"), [("120", 120), ("120mm", 120), ("12 CM", 120), (".5m", 500), ("2in", 50.8)])
def test_heights_are_read_in_millimetres(height, mm):
    assert dcpp.MeshOptions(height=height).height_mm == pytest.approx(mm)


def test_type_checkers_see_the_names_that_the_package_exports():
    tree = ast.parse(Path(dcpp.__file__).read_text())
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom) and node.module.startswith("dcpp")]
    assert sorted(name.name for node in imports for name in node.names) == sorted(dcpp.__all__)
    assert all(callable(getattr(dcpp, name)) for name in dcpp.__all__)
    assert not hasattr(dcpp, "paint")
