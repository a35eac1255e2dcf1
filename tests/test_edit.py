import json
import shutil
from dataclasses import replace

import numpy as np
import objects
import pytest
import trimesh
from PIL import Image, ImageDraw

import dcpp
from dcpp.calibration.bends import NODES, Bend
from dcpp.editing.drawing import Drawing
from dcpp.editing.earlier import Earlier
from dcpp.editing.subject import Subject
from dcpp.inputs.transforms import read_folder

PINK, CYAN = (255, 0, 200), (0, 230, 230)
SIZE = 128
LENS = {"fov": 10, "distance": 7}
BELLY = (-0.05, -0.16, 0.23)  # on the surface, facing the front


@pytest.fixture(scope="module")
def model(quick):
    """Without the backbone, as in version 0.1.0: what no input saw is then coloured after the rest."""
    return replace(quick, steps=0)


@pytest.fixture(scope="module")
def first(tmp_path_factory, pictures, model):
    """Eight views of the figure from its front and back, in its own frame. Only to be read."""
    return dcpp.generate(
        pictures,
        tmp_path_factory.mktemp("first") / "figure_3d",
        posing=dcpp.Posing(azimuths=[0, 180], elevations=[0], **LENS),
        views=dcpp.ViewOptions(frames=8, size=SIZE),
        mesh=dcpp.MeshOptions(faces=1500, texture_size=256, formats=["glb", "ply"]),
        model=model,
    ).folder


@pytest.fixture(scope="module")
def subject(first, model):
    return Subject.load(Earlier.read(first), model, print)


@pytest.fixture(scope="module")
def spotted(tmp_path_factory, first, model):
    """With a pink spot on the belly, painted from azimuth 45, where the front input sees it better."""
    folder = tmp_path_factory.mktemp("spotted")
    with_spot(view(first, 1), 45).save(folder / "spot.png")
    return dcpp.edit(first, dcpp.EditOptions(45, image=folder / "spot.png"), folder / "result", model=model).folder


def view(folder, index):
    return Image.open(folder / f"views/{index:03d}.png")


def place(point, azimuth, size=SIZE):
    return objects.camera(azimuth, 0, size, **LENS).project(np.array([point]))[0][0]


def with_spot(picture, azimuth, colour=PINK, point=BELLY):
    centre, radius = place(point, azimuth, picture.width), 0.05 * picture.width
    ImageDraw.Draw(picture).ellipse([*(centre - radius), *(centre + radius)], fill=colour)
    return picture


def with_horn(picture):
    corners = [place((x, y, 0), 0, picture.width) for x, y in ((-0.2, 0.25), (-0.2, 0.4), (-0.52, 0.5))]
    ImageDraw.Draw(picture).polygon(np.ravel(corners).tolist(), fill=CYAN)
    return picture


def flat(picture, colour="white"):
    return Image.alpha_composite(Image.new("RGBA", picture.size, colour), picture).convert("RGB")


def count(picture, colour):
    rgba = np.asarray(picture.convert("RGBA"))
    return int((objects.is_colour(rgba, colour, 30) & (rgba[..., 3] > 127)).sum())


def psnr(one, other, part=np.s_[:]):
    return 10 * np.log10(255**2 / max(np.mean((np.asarray(flat(one), float) - flat(other))[part] ** 2), 1e-6))


def overlap(one, other):
    a, b = (np.asarray(each)[..., 3] > 127 for each in (one, other))
    return (a & b).sum() / (a | b).sum()


def mesh_of(folder):
    return trimesh.load(folder / "mesh.glb", force="mesh")


def texture_at(folder, point):
    mesh = mesh_of(folder)
    return mesh.visual.to_color().vertex_colors[np.linalg.norm(mesh.vertices - point, axis=1).argmin()]


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_paint_shows_from_the_neighbours_and_in_the_texture(first, spotted):
    assert count(view(first, 0), PINK) == 0
    painted = count(with_spot(view(first, 1), 45), PINK)
    assert [count(view(spotted, index), PINK) > 0.8 * painted for index in (0, 1)] == [True, True]
    assert count(view(spotted, 7), PINK) > 0.3 * painted
    assert count(mesh_of(spotted).visual.material.baseColorTexture, PINK) > painted
    assert min(psnr(view(first, index), view(spotted, index)) for index in (4, 5)) > 40


def test_the_new_folder_has_the_form_of_the_old(first, spotted):
    assert {str(name) for name in contents(spotted).keys() ^ contents(first).keys()} == {"inputs/002.png"}
    old, new = (json.loads((folder / "transforms.json").read_text()) for folder in (first, spotted))
    for one, other in zip(old["frames"], new["frames"], strict=True):
        assert one.pop("transform_matrix") == other.pop("transform_matrix")
        assert one == pytest.approx(other)
    old, new = (json.loads((folder / "run.json").read_text()) for folder in (first, spotted))
    assert (new["settings"], new["edits"][0]["image"]) == (old["settings"], "spot.png")
    assert [each["name"] for each in new["inputs"]] == ["<b>x&y.png", "[red]x.png", "spot.png"]
    np.testing.assert_allclose(mesh_of(spotted).bounds, mesh_of(first).bounds, atol=0.005)


def test_paint_outlasts_a_new_mesh_and_a_second_edit_made_in_place(cli, spotted, tmp_path):
    folder = shutil.copytree(spotted, tmp_path / "figure_3d")
    dcpp.mesh(folder, dcpp.MeshOptions(faces=1500, texture_size=256))
    assert objects.is_colour(texture_at(folder, BELLY), PINK)
    with_spot(view(folder, 1), 45, CYAN, (-0.03, 0.33, 0.15)).save(folder / "views/001.png")
    before = contents(folder)
    status, out, error = cli("edit", folder, "--azimuth", 45, "--image", folder / "views/001.png")
    assert (status, out, "changes the colours" in error) == (0, "figure_edit_3d\n", True)
    assert contents(folder) == before
    second = tmp_path / "figure_edit_3d"
    assert count(view(second, 0), PINK) > 0.9 * count(view(spotted, 0), PINK)
    assert count(view(second, 0), CYAN) > 50
    assert len(read_folder(second).views) == 3
    assert (second / "mesh.ply").exists()


def test_a_side_in_new_colours_leaves_the_far_side_alone(first, model, tmp_path):
    Image.fromarray(np.asarray(view(first, 2))[..., [2, 0, 1, 3]]).save(tmp_path / "side.png")
    new = dcpp.edit(first, dcpp.EditOptions(90, image=tmp_path / "side.png"), tmp_path / "new", model=model).folder
    assert psnr(view(new, 2), Image.open(tmp_path / "side.png")) > 30
    assert psnr(view(new, 6), view(first, 6)) > 35


def test_an_outline_drawn_on_an_input_changes_the_shape_there_alone(first, model, tmp_path):
    folder = shutil.copytree(first, tmp_path / "copy")
    picture = with_horn(Image.open(folder / "inputs/000.png"))
    ImageDraw.Draw(picture).rectangle([*place((0.22, 0.15, 0), 0, 192), *place((0.5, -0.1, 0), 0, 192)], fill=(0,) * 4)
    flat(picture).resize((256, 256)).save(folder / "inputs/000.png")
    result = dcpp.edit(folder, dcpp.EditOptions(0, image=folder / "inputs/000.png"), tmp_path / "new", model=model)
    assert mesh_of(first).bounds[:, 0] == pytest.approx([-0.38, 0.38], abs=0.03)
    assert mesh_of(result.folder).bounds[:, 0] == pytest.approx([-0.49, 0.22], abs=0.05)
    assert min(count(view(result.folder, index), CYAN) for index in (0, 1, 4, 7)) > 25
    assert (len(result.inputs), result.warnings) == (2, [])
    assert psnr(view(result.folder, 4), view(first, 4), np.s_[95:]) > 40


def test_a_new_drawing_corrects_the_shape(pictures, model, tmp_path):
    """The true side is drawn half as deep again as any guess, on white, with a crop and a scale of its own."""
    options = {"posing": dcpp.Posing(azimuths=[0, 180], elevations=[0], **LENS), "mesh": None, "model": model}
    first = dcpp.generate(pictures, tmp_path / "first", views=dcpp.ViewOptions(frames=4, size=64), **options).folder
    side = Image.fromarray(objects.view(90, 0, 200, **LENS).rgba).resize((300, 200))
    flat(side).crop((40, 5, 270, 190)).save(tmp_path / "side.png")
    result = dcpp.edit(first, dcpp.EditOptions(90, image=tmp_path / "side.png"), tmp_path / "new", model=model)
    wanted = side.crop((50, 0, 250, 200)).resize((64, 64))
    assert overlap(view(first, 1), wanted) < 0.8 < 0.88 < overlap(view(result.folder, 1), wanted)
    assert overlap(view(result.folder, 0), view(first, 0)) > 0.96
    assert not result.meshes


SAVED = {
    "clean.png": lambda picture: picture,
    "white.png": flat,
    "black.png": lambda picture: flat(picture, "black"),
    "no_alpha.png": lambda picture: picture.convert("RGB"),
    "white.jpg": flat,
    "large.jpg": lambda picture: flat(picture).resize((300, 300)),
    "small.png": lambda picture: picture.resize((96, 96)),
    "cropped.png": lambda picture: picture.crop((4, 6, 115, 125)),
    "on_a_page.png": lambda picture: flat(picture.crop((-30, -50, 170, 140))).resize((300, 285)),
}


@pytest.mark.parametrize("name", SAVED)
@pytest.mark.parametrize("horned", [False, True])
def test_the_change_is_found_however_the_picture_was_saved(subject, first, tmp_path, name, horned):
    drawn = with_spot(with_horn(view(first, 0)) if horned else view(first, 0), 0, (255, 255, 255))
    SAVED[name](drawn).save(tmp_path / name, quality=85)
    change = subject.change(Drawing.read(tmp_path / name), 0, None, None)
    assert (change.fresh, change.added.any(), change.removed.any()) == (False, horned, False)
    found = Image.fromarray(change.view.rgba).resize(drawn.size, Image.Resampling.BOX)
    assert overlap(found, drawn) > 0.97
    assert psnr(found, drawn) > 28
    assert count(found, (255, 255, 255)) > 0.6 * count(drawn, (255, 255, 255))


@pytest.mark.parametrize("elevation", [0, 30])
def test_a_new_drawing_is_placed_by_the_inputs(subject, tmp_path, elevation):
    true = objects.view(60, elevation, 300, **LENS)
    mask = Image.fromarray(true.rgba).getchannel("A").crop((20, 0, 290, 310))
    Image.merge("RGBA", [mask.point(lambda _: 90)] * 3 + [mask]).save(tmp_path / "grey.png")
    change = subject.change(Drawing.read(tmp_path / "grey.png"), 60, elevation, None)
    rows = np.flatnonzero((change.view.rgba[..., 3] > 127).any(axis=1))[[0, -1]] + [0, 1]
    ends = change.view.camera.project(np.asarray(objects.figure_mesh().vertices))[0][:, 1]
    assert rows == pytest.approx([ends.min(), ends.max()], abs=0.025 * np.ptp(ends))


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("result --image result/views/002.png", "--azimuth is missing"),
        ("result --azimuth 90", "--image"),
        ("result --azimuth 90 --image a.png --prompt red", "--prompt"),
        ("result --azimuth 90 --image missing.png", "missing.png"),
        ("result --azimuth 2 --image result/views/002.png", "--azimuth 90"),
        ("result --azimuth 90 --image result/views/002.png -o result/views/..", "is kept"),
        (". --azimuth 90 --image result/views/002.png", "not a result"),
    ],
)
def test_wrong_input_is_named_and_changes_nothing(cli, first, tmp_path, line, words):
    before = contents(shutil.copytree(first, tmp_path / "result").parent)
    status, _, error = cli("edit", *line.split())
    assert (status, words in error) == (2, True)
    assert contents(tmp_path) == before


@pytest.mark.slow
def test_a_backbones_own_views_stay_where_the_edit_does_not_reach(pictures, quick, tmp_path, monkeypatch):
    def true_views(prediction, cameras):  # a backbone that is better than the surface
        return prediction.composition and [objects.view(each.azimuth, 0, 64, **LENS) for each in cameras]

    monkeypatch.setattr("dcpp.predict.Prediction.backbone_views", true_views)
    options = {"posing": dcpp.Posing(azimuths=[0, 180], elevations=[0], **LENS), "mesh": None}
    views, model = dcpp.ViewOptions(frames=4, size=64), replace(quick, lifter="none")
    first = dcpp.generate(pictures, tmp_path / "first", views=views, model=model, **options).folder
    with_spot(Image.open(first / "inputs/000.png"), 0).save(tmp_path / "spot.png")
    new = dcpp.edit(first, dcpp.EditOptions(0, image=tmp_path / "spot.png"), tmp_path / "new", model=quick).folder
    assert count(view(new, 0), PINK) > 15
    assert psnr(view(new, 2), view(first, 2)) > 60


@pytest.mark.slow
def test_paint_on_a_bent_input_is_bent_with_it_and_a_stale_surface_is_fitted_again(first, model, tmp_path):
    folder = shutil.copytree(first, tmp_path / "copy")
    content = json.loads((folder / "transforms.json").read_text())
    lowered = Bend(np.array([[-0.1, -0.1], [0.1, 0.1]]), np.full((NODES, NODES, 2), (0, -0.04), np.float16))
    for entry in content["inputs"]:
        entry["bend"] = lowered.to_json()
    (folder / "transforms.json").write_text(json.dumps(content))
    with_spot(Image.open(folder / "inputs/000.png"), 0).save(tmp_path / "spot.png")
    new = dcpp.edit(folder, dcpp.EditOptions(0, image=tmp_path / "spot.png"), tmp_path / "new", model=model).folder
    rows = np.nonzero(objects.is_colour(view(new, 0), PINK))[0] + 0.5
    assert rows.mean() == pytest.approx(place(BELLY, 0)[1] + 0.04 * 0.2 * content["frames"][0]["fl_y"], abs=1)
    assert ["bend" in entry for entry in json.loads((new / "transforms.json").read_text())["inputs"]] == [False, True]
    assert (new / "inputs/001.png").read_bytes() == (folder / "inputs/001.png").read_bytes()


@pytest.fixture(scope="module")
def narrow_pipeline(tmp_path_factory):
    """InstructPix2Pix with every part a few channels wide, and random weights."""
    import diffusers
    import torch
    import transformers

    torch.manual_seed(0)
    letters = [chr(code) + end for code in range(97, 123) for end in ("", "</w>")]
    words = {word: index for index, word in enumerate(["<|startoftext|>", "<|endoftext|>", *letters])}
    text = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2, "num_hidden_layers": 1}
    narrow = {"block_out_channels": (8, 8), "layers_per_block": 1, "norm_num_groups": 4}
    pipeline = diffusers.StableDiffusionInstructPix2PixPipeline(
        vae=diffusers.AutoencoderKL(
            down_block_types=["DownEncoderBlock2D"] * 2, up_block_types=["UpDecoderBlock2D"] * 2, **narrow
        ),
        text_encoder=transformers.CLIPTextModel(
            transformers.CLIPTextConfig(vocab_size=len(words), bos_token_id=0, eos_token_id=1, **text)
        ),
        tokenizer=transformers.CLIPTokenizer(vocab=words, merges=[], model_max_length=16),
        unet=diffusers.UNet2DConditionModel(
            sample_size=32,
            in_channels=8,
            down_block_types=["DownBlock2D", "CrossAttnDownBlock2D"],
            up_block_types=["CrossAttnUpBlock2D", "UpBlock2D"],
            cross_attention_dim=8,
            attention_head_dim=2,
            **narrow,
        ),
        scheduler=diffusers.EulerAncestralDiscreteScheduler(steps_offset=1),
        safety_checker=None,
        feature_extractor=None,
        requires_safety_checker=False,
    )
    pipeline.save_pretrained(folder := tmp_path_factory.mktemp("pix2pix"))
    return folder


@pytest.mark.slow
def test_a_prompt_repaints_one_side(cli, first, narrow_pipeline, tmp_path):
    from dcpp.editing.prompt import instructed

    options = ["--prompt", "make it blue", "--prompt-model", narrow_pipeline, "--prompt-steps", 2]
    assert cli("edit", first, "--azimuth", 90, *options, "-o", "new")[0] == 0
    assert psnr(view(tmp_path / "new", 2), view(first, 2)) < 25
    assert overlap(view(tmp_path / "new", 2), view(first, 2)) > 0.98
    assert psnr(view(tmp_path / "new", 6), view(first, 6)) > 35

    def made(prompt, seed):
        options = dcpp.EditOptions(90, prompt=prompt, prompt_model=str(narrow_pipeline), prompt_steps=2)
        return instructed(np.asarray(view(first, 2)), options, dcpp.ModelOptions(seed=seed)).rgba.tobytes()

    assert made("red", 0) == made("red", 0) != made("blue", 0) != made("blue", 1)
    status, _, error = cli("edit", first, "--azimuth", 90, "--prompt", "x", "--prompt-model", tmp_path)
    assert (status, "--prompt-model" in error) == (2, True)


@pytest.mark.slow
@pytest.mark.parametrize("part", ["unet", "text_encoder"])
def test_a_pipeline_that_lacks_a_tensor_is_refused(part, cli, first, narrow_pipeline, tmp_path):
    from safetensors.numpy import load_file, save_file

    (path,) = (shutil.copytree(narrow_pipeline, tmp_path / "partial") / part).glob("*.safetensors")
    tensors = load_file(path)
    save_file({name: tensors[name] for name in sorted(tensors)[1:]}, path, {"format": "pt"})
    status, _, error = cli("edit", first, "--azimuth", 90, "--prompt", "x", "--prompt-model", "partial")
    assert status == 2 and f"its {part} lacks" in " ".join(error.split())
