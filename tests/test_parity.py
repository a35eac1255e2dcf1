"""dcpp against the authors' code, on narrow networks. tests/parity/README.md says what each vector is."""

import math
from contextlib import contextmanager

import narrow
import pytest
import torch
from narrow import assert_matches

from dcpp.backbones.base import Sources
from dcpp.backbones.checkpoint import Checkpoint
from dcpp.backbones.schedule import ALPHAS_CUMPROD, SIGMAS
from dcpp.geometry.camera import Camera
from dcpp.geometry.poses import Poses, angle_weights, relative_pose
from dcpp.injection.base import Hints

pytestmark = [pytest.mark.parity, pytest.mark.slow]

BACKBONES = {
    "zero123": "zero123",
    "dc_zero123": "zero123-xl",
    "syncdreamer": "syncdreamer",
    "dc_syncdreamer": "syncdreamer",
    "sv3d_u": "sv3d-u",
    "sv3d_p": "sv3d-p",
}
VIEWS = [3, 8]


@pytest.fixture
def load(folder, tmp_path_factory):
    from dcpp.diffusion.published import load_published

    return lambda name=BACKBONES[folder]: load_published(name, narrow.checkpoint(folder, tmp_path_factory))


@pytest.fixture
def stored(folder):
    return narrow.vectors(folder)


@pytest.fixture
def case(folder):
    return narrow.case(folder)


def noise_at(backbone, x, main, targets, conditioned=True, timestep=601):
    """The noise that ``denoise``, which is what the sampler calls, finds in ``x`` of unit variance."""
    sigma = SIGMAS[timestep].expand(len(x))
    noisy = x / math.sqrt(ALPHAS_CUMPROD[timestep])
    return (noisy - backbone.denoise(noisy, sigma, main, targets, conditioned)) / sigma[0]


@contextmanager
def outputs_of(module):
    heard = []
    with module.register_forward_hook(lambda module, arguments, output: heard.append(output)):
        yield heard


def ring_of(backbone, elevation, azimuth=0):
    """The main view's pose for every target, and the targets."""
    main = backbone.optics.camera(azimuth, elevation)
    return Poses.of([main] * backbone.optics.ring), Poses.of(backbone.optics.targets(main, []))


def repeated(latent, token, poses):
    return Sources(latent.expand(len(poses), -1, -1, -1), token.expand(len(poses), -1, -1), poses)


def as_opencv(poses):
    """Camera-to-world matrices with OpenCV's axes, in the reference's world."""
    return poses.camera_to_world[:, [2, 0, 1, 3]] * torch.tensor([1, -1, -1, 1])


def release_cameras(*cameras):
    fov = math.degrees(2 * math.atan(0.5 / 1.1))
    return Poses.of([Camera.orbit(azimuth, up, distance, fov, 32) for up, azimuth, distance in cameras])


@pytest.mark.parametrize("folder", BACKBONES)
def test_the_full_size_model_takes_exactly_the_tensors_listed(folder):
    from dcpp.diffusion.published import from_checkpoint

    listed = narrow.listed(folder)
    checkpoint = Checkpoint(narrow.full_size(folder), folder, folder)
    model = from_checkpoint(BACKBONES[folder], checkpoint)

    text_side = {name for name in listed if (".model." in name and ".visual." not in name)}
    buffers = {name for name, row in listed.items() if row["kind"] == "buffer"}
    not_averaged = {name for name in listed if name.startswith("model.") and folder == "zero123"}
    second_decoder = {name for name in listed if ".encoder.decoder." in name or ".encoder.post_quant" in name}
    assert len(text_side) == 6
    assert checkpoint.taken == listed.keys() - text_side - buffers - not_averaged - second_decoder
    values = sum(math.prod(listed[name]["shape"]) for name in checkpoint.taken)
    assert sum(parameter.numel() for parameter in model.parameters()) == values


@pytest.mark.parametrize("folder", ["zero123"])
class TestZero123:
    def test_conditions(self, load, stored, case):
        backbone, picture = load().backbone, narrow.pictures(stored["in.image"])
        main, target = backbone.embed(picture, narrow.poses(case["source"])), narrow.poses(case["target"])
        assert_matches(backbone.image_encoder.pixels(picture)[..., ::4, ::4], stored["out.clip_pixels.s4"])
        assert_matches(main.tokens, stored["out.clip_embed"])
        assert_matches(main.latents, stored["out.cond_latent"])
        assert_matches(backbone.encode(picture), 0.18215 * stored["out.cond_latent"])
        assert_matches(backbone.pose(main.poses, target), stored["out.pose"])
        assert_matches(backbone.pose(main.poses, narrow.poses(case["target_alt"])), stored["out.pose_alt"])
        assert_matches(backbone.conditions(main, target)[1], stored["out.context"])
        assert_matches(ALPHAS_CUMPROD, stored["out.alphas_cumprod"])

    def test_predictions_and_sample(self, load, stored, case):
        backbone, x, target = load().backbone, stored["in.x_t"], narrow.poses(case["target"])
        main = backbone.embed(narrow.pictures(stored["in.image"]), narrow.poses(case["source"]))
        assert_matches(noise_at(backbone, x, main, target), stored["out.eps"])
        assert_matches(noise_at(backbone, x, main, target, False), stored["out.eps_uncond"])
        assert_matches(noise_at(backbone, x, main, narrow.poses(case["target_alt"])), stored["out.eps_alt"])

        def guided(x, timesteps):
            without, given = (backbone.noise(x, timesteps, main, target, each) for each in (False, True))
            return without.lerp(given, backbone.guidance_scale())

        sample = narrow.ddim(guided, x, stored["in.step_noise"])
        assert_matches(sample, stored["out.sample"])
        assert_matches(backbone.decode(sample)[..., ::4, ::4], stored["out.decoded.s4"])

    def test_stable_zero123(self, load, stored, case):
        backbone, target = load("stable-zero123").backbone, narrow.poses(case["target"])
        main = backbone.embed(narrow.pictures(stored["in.image"]), narrow.poses(case["source"]))
        assert_matches(backbone.pose(main.poses, target), stored["out.pose_stable"])
        assert_matches(noise_at(backbone, stored["in.x_t"], main, target), stored["out.eps_stable"])

    def test_a_file_without_averaged_weights(self, folder, stored, case, tmp_path_factory):
        from dcpp.diffusion.published import from_checkpoint

        whole = Checkpoint.read(narrow.checkpoint(folder, tmp_path_factory), folder).tensors
        pruned = {name: tensor for name, tensor in whole.items() if not name.startswith("model_ema.")}
        backbone = from_checkpoint(folder, Checkpoint(pruned, "pruned", folder)).backbone
        main = backbone.embed(narrow.pictures(stored["in.image"]), narrow.poses(case["source"]))
        noise = noise_at(backbone, stored["in.x_t"], main, narrow.poses(case["target"]))
        assert_matches(noise, stored["out.eps_non_ema"])


@pytest.mark.parametrize("folder", ["dc_zero123"])
class TestDreamComposerOnZero123:
    def test_lifting(self, load, stored, case):
        model, sources, target = load(), release_cameras(*case["sources"]), release_cameras(case["target"])
        latents = model.backbone.embed(narrow.pictures(stored["in.images"]), sources).latents
        assert_matches(latents, stored["out.source_latents"])
        assert_matches(as_opencv(sources), stored["out.source_c2w"])
        assert_matches(as_opencv(target), stored["out.target_c2w"])
        assert_matches(relative_pose(sources, target), stored["out.poses"])
        assert_matches(angle_weights(sources, target), stored["out.view_weights"])
        planes = model.lifter.planes(latents, sources, target)
        assert_matches(planes, stored["out.planes"])
        near = release_cameras(*case["near"]["sources"]), release_cameras(case["near"]["target"])
        for cameras, suffix in (((sources, target), ""), (near, "_near")):
            hint, depth = model.lifter.rendered(planes, *cameras, 32)
            assert_matches(hint, stored[f"out.hint{suffix}"])
            assert_matches(depth, stored[f"out.depth{suffix}"])

    def test_lifting_from_the_backbones_own_cameras(self, load, stored, case):
        model = load()
        sources, targets = (
            Poses.of([model.backbone.optics.camera(azimuth, up) for up, azimuth, _ in cameras])
            for cameras in (case["sources"], [case["target"], case["target_alt"]])
        )
        assert_matches(model.lifter(stored["out.source_latents"], sources, targets, 32)[1], stored["out.hint_alt"])

    def test_control_and_sample(self, load, stored, case):
        model, x, target = load(), stored["in.x_t"], narrow.poses(case["target"])
        backbone, control, hints = model.backbone, model.injection, Hints.from_planes(stored["out.hint"])
        main = backbone.embed(narrow.pictures(stored["in.images"][0]), narrow.poses(case["sources"][0]))
        assert_matches(backbone.conditions(main, target)[1], stored["out.context"])
        assert_matches(control.input_hint_block(hints.latents)[:, ::4], stored["out.hint_embedding.c4"])
        with control.attached(backbone, hints, None), outputs_of(control) as heard:
            assert_matches(noise_at(backbone, x, main, target), stored["out.eps"])
        for number in range(13):
            assert_matches(heard[0][number][:, ::4], stored[f"out.control.{number:02d}.c4"])
        with control.attached(backbone, hints, None, False):
            assert_matches(noise_at(backbone, x, main, target, False), stored["out.eps_uncond"])
        with control.attached(backbone, Hints.from_planes(stored["out.hint_alt"]), None):
            assert_matches(noise_at(backbone, x, main, narrow.poses(case["target_alt"])), stored["out.eps_alt"])
        assert_matches(noise_at(backbone, x, main, target), stored["out.eps_no_control"])

        def branch(x, timesteps, conditioned):
            with control.attached(backbone, hints, None, conditioned):
                return backbone.noise(x, timesteps, main, target, conditioned)

        def guided(x, timesteps):
            return branch(x, timesteps, False).lerp(branch(x, timesteps, True), backbone.guidance_scale())

        assert_matches(narrow.ddim(guided, x, stored["in.step_noise"]), stored["out.sample"])


def assert_guided_step(backbone, without, given, stored):
    assert_matches(without[VIEWS], stored["out.eps_uncond.views"])
    assert_matches(given[VIEWS], stored["out.eps.views"])
    guided = without.lerp(given, backbone.guidance_scale())
    assert_matches(guided, stored["out.eps_guided"])
    stepped = narrow.ddim_step(stored["in.x_t"][0, VIEWS], guided[VIEWS], 601, 581, stored["in.step_noise.views"][0])
    assert_matches(stepped, stored["out.x_prev.views"])


@pytest.mark.parametrize("folder", ["syncdreamer"])
class TestSyncDreamer:
    """The reference draws its input's latent, where dcpp takes the mean. The predictions are for the drawn one."""

    def test_conditions(self, load, stored, case):
        backbone, picture = load().backbone, narrow.pictures(stored["in.image"])
        mains, targets = ring_of(backbone, case["source_elevation_deg"])
        main, posterior = backbone.embed(picture, mains[:1]), backbone.vae.model.encode(picture).latent_dist
        assert_matches(main.tokens, stored["out.clip_embed"])
        assert_matches(main.latents + posterior.std * stored["in.vae_noise"], stored["out.cond_latent"])
        assert_matches(as_opencv(backbone.frustums.ring).inverse()[:, :3], stored["out.w2c"])
        camera = backbone.optics.camera(0, 30)
        assert_matches(torch.tensor([camera.fx, camera.cx]), stored["out.intrinsics"][0, [0, 2]])
        assert_matches(backbone.pose(mains, targets), stored["out.view_embedding"])
        assert_matches(backbone.conditions(main[[0] * 16], targets)[1][VIEWS], stored["out.context.views"])

    def test_volumes_and_predictions(self, load, stored, case):
        backbone, x = load().backbone, stored["in.x_t"][0]
        mains, targets = ring_of(backbone, case["source_elevation_deg"])
        main = repeated(stored["out.cond_latent"], stored["out.clip_embed"], mains)
        with (
            outputs_of(backbone.time) as time,
            outputs_of(backbone.frustums.views) as views,
            outputs_of(backbone.frustums.volume) as volume,
            outputs_of(backbone.frustums) as frustums,
        ):
            given = noise_at(backbone, x, main, targets)
        assert_matches(time[0][0], stored["out.time_embedding"])
        assert_matches(views[0][3], stored["out.view_features.view3"])
        assert_matches(volume[0][0][..., ::4, ::4, ::4], stored["out.spatial_volume.v4"])
        for level, step in zip(frustums[0], (4, 2, 2, 2), strict=True):
            name = f"out.frustum_{level.shape[-1]}.views.c4.v{step}"
            assert_matches(level[VIEWS, ::4, ::step, ::step, ::step], stored[name])
        assert_guided_step(backbone, noise_at(backbone, x, main, targets, False), given, stored)

    def test_another_elevation_at_any_azimuth(self, load, stored, case):
        backbone = load().backbone
        mains, targets = ring_of(backbone, case["source_elevation_alt_deg"], azimuth=130)
        main = repeated(stored["out.cond_latent"], stored["out.clip_embed"], mains)
        assert_matches(noise_at(backbone, stored["in.x_t"][0], main, targets)[VIEWS], stored["out.eps_alt.views"])


@pytest.mark.parametrize("folder", ["dc_syncdreamer"])
class TestDreamComposerOnSyncDreamer:
    @staticmethod
    def lifted(model, latents, elevation, front):
        sources = Poses.of([model.backbone.optics.camera(front + turn, elevation) for turn in (0, 180)])
        return model.lifter(latents, sources, ring_of(model.backbone, elevation, front)[1], 32)

    def test_lifting(self, load, stored, case):
        model = load()
        latents = model.backbone.embed(narrow.pictures(stored["in.images"]), None).latents
        assert_matches(latents, stored["out.source_latents"])
        poses = []
        with (
            outputs_of(model.lifter.unet) as planes,
            model.lifter.unet.register_forward_pre_hook(lambda _, given: poses.append(given[1])),
        ):
            hints = self.lifted(model, latents, case["source_elevation_deg"], 0)
        assert_matches(torch.cat(planes).unflatten(0, (16, 2))[VIEWS, ..., ::4, ::4], stored["out.planes.views.s4"])
        assert_matches(torch.cat(poses).view(16, 2, 4), stored["out.poses"])
        assert_matches(hints, stored["out.hint"])
        other = self.lifted(model, latents, case["source_elevation_alt_deg"], 70)
        assert_matches(other[VIEWS], stored["out.hint_alt.views"])

    def test_control_and_predictions(self, load, stored, case):
        model, x, hints = load(), stored["in.x_t"][0], Hints.from_planes(stored["out.hint"][0])
        backbone, (mains, targets) = model.backbone, ring_of(model.backbone, case["source_elevation_deg"])
        main = backbone.embed(narrow.pictures(stored["in.images"][0]), mains[:1])[[0] * 16]
        assert_matches(main.tokens[0], stored["out.clip_embed"])
        assert_matches(backbone.conditions(main, targets)[1][VIEWS], stored["out.context.views"])
        with model.injection.attached(backbone, hints, None), outputs_of(model.injection) as heard:
            given = noise_at(backbone, x, main, targets)
        for number in range(13):
            assert_matches(heard[0][number][VIEWS, ::8], stored[f"out.control.{number:02d}.views.c8"])
        with model.injection.attached(backbone, hints, None, False):
            assert_guided_step(backbone, noise_at(backbone, x, main, targets, False), given, stored)


@pytest.mark.parametrize("folder", ["sv3d_u", "sv3d_p"])
class TestSv3d:
    @staticmethod
    def orbit(backbone, case, elevations="elevations_deg"):
        """The azimuths are dcpp's own, for an input at 40 degrees."""
        ring = backbone.optics.targets(backbone.optics.camera(40, 10), [])
        ups = case.get(elevations, [10] * 21)
        return Poses.of([backbone.optics.camera(camera.azimuth, up) for camera, up in zip(ring, ups, strict=True)])

    def test_conditions(self, load, stored, case):
        backbone, large = load().backbone, narrow.pictures(stored["in.image"], 9)
        assert_matches(backbone.image_encoder.pixels(large)[..., ::4, ::4], stored["out.clip_pixels.s4"])
        assert_matches(backbone.image_encoder(large), stored["out.clip_embed"])
        assert_matches(backbone.embed(narrow.pictures(stored["in.image"], 2), None).latents, stored["out.cond_latent"])
        assert_matches(backbone.vector(self.orbit(backbone, case)), stored["out.vector"])
        assert_matches(backbone.guidance_scale(), stored["out.guidance"])
        for steps in (4, 50):
            assert_matches(backbone.sigmas(steps)[:-1].log(), stored[f"out.sigmas_{steps}"][:-1].log())

    def test_predictions_and_sample(self, load, stored, case):
        backbone, noise = load().backbone, stored["in.noise"]
        targets, sigma = self.orbit(backbone, case), torch.full((21,), case["sigma"])
        main = repeated(stored["out.cond_latent"], stored["out.clip_embed"], targets[[20] * 21])
        with outputs_of(backbone.unet) as heard:
            assert_matches(backbone.denoise(noise * math.hypot(1, 2.5), sigma, main, targets), stored["out.denoised"])
        assert_matches(heard[0], stored["out.unet"])
        assert_matches(backbone.velocity(noise, sigma, main, targets, False), stored["out.unet_uncond"])
        if "out.unet_alt" in stored:
            other = self.orbit(backbone, case, "elevations_alt_deg")
            assert_matches(backbone.velocity(noise, sigma, main, other), stored["out.unet_alt"])

        x, sigmas = noise * math.hypot(1, 700), backbone.sigmas(4)
        for step in range(4):  # Euler's, as the reference takes them
            without, given = (
                backbone.denoise(x, sigmas[step].expand(21), main, targets, each) for each in (False, True)
            )
            x = without.lerp(given, backbone.guidance_scale().view(-1, 1, 1, 1)).lerp(
                x, sigmas[step + 1] / sigmas[step]
            )
        assert_matches(x, stored["out.sample"])
        assert_matches(backbone.decode(x[:1]), stored["out.decoded.frame0"])
