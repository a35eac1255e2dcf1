"""The objectives of DreamComposer++, for any backbone.

Stage 1 fits the lifter to the target's latent. Stage 2 adds the diffusion loss through the injection, with the backbone
frozen. Stage 0 trains the backbone itself, on single views.
"""

from contextlib import nullcontext
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional

from dcpp.backbones.base import Sources
from dcpp.backbones.builtin import Builtin
from dcpp.data.objects import Objects, split_meshes, validation_objects
from dcpp.diffusion import loading
from dcpp.diffusion.model import Model, save_model
from dcpp.errors import InputError
from dcpp.geometry.poses import pose_with_lens
from dcpp.geometry.rays import pixel_centres
from dcpp.injection.base import Hints
from dcpp.injection.blocks import BlockInjection
from dcpp.lifting.planes import render_pictures
from dcpp.lifting.triplane import TriplaneLifter
from dcpp.networks.shape import MOST_SAMPLES
from dcpp.options import TrainOptions
from dcpp.training.albums import Album, MeshAlbum, RenderAlbum, find_renders
from dcpp.training.course import SHOWN, Course, sample_sheet
from dcpp.training.recipe import Recipe
from dcpp.training.spreads import Spread, Spreads

HELD_OUT_RENDERS = 50  # one in so many


class ViewsCourse(Course):
    def __init__(self, recipe: Recipe, options: TrainOptions) -> None:
        super().__init__()
        self.recipe, self.settings = recipe, recipe.views
        if options.renders and self.settings.depth_hints:
            raise InputError("depth_hints needs depths, which --renders lack. Set it to 0, or train with --meshes.")
        renders = find_renders(options.renders) if options.renders else []
        self.renders = [each for index, each in enumerate(renders) if index % HELD_OUT_RENDERS] or renders
        self.held_out_renders = renders[::HELD_OUT_RENDERS]
        meshes, self.held_out = split_meshes(options.meshes) if options.meshes else ([], [])
        self.objects, self.model = Objects(meshes), _first_model(recipe, options.backbone_weights)
        self.weights_name = f"{self.settings.backbone}.safetensors"
        self.model.eval().requires_grad_(False)
        self.trained().requires_grad_()

    def trained(self) -> nn.ModuleDict:
        stage = self.settings.stage
        learns = {"denoiser": stage == 0 or (stage == 2 and not self.settings.frozen)}
        learns |= {"lifter": stage > 0, "injection": stage == 2}
        return nn.ModuleDict({name: part for name, part in self.model.parts().items() if learns[name]})

    def groups(self) -> list[tuple[list[nn.Parameter], float]]:
        rates = {"injection": self.settings.injection_rate}
        return [(list(part.parameters()), rates.get(name, 1.0)) for name, part in self.trained().items()]

    def lessons(self, parts: int) -> Spreads:
        return Spreads(self._album, self.recipe, self.model.backbone, parts)

    def forward(self, spread: Spread) -> dict[str, Tensor]:
        return self._worked(spread)[0]

    def validation(self) -> dict[str, list[Spread]]:
        random, optics, count = np.random.default_rng(2**32), self.model.backbone.optics, self.recipe.validation_objects
        albums: list[Album] = [RenderAlbum(folder, optics) for folder in self.held_out_renders[:count]]
        if not albums:
            models = validation_objects(self.held_out, count, random)
            albums = [MeshAlbum(parts, optics, self.settings.azimuths, random) for parts in models]
        at_once, jitter = 1 if optics.ring else 8, np.full(MOST_SAMPLES, 0.5)
        groups = [albums[start : start + at_once] for start in range(0, len(albums), at_once)]
        kinds = {} if self.settings.stage == 2 and self.model.lifter is None else {"held_out": False}
        kinds |= {"depth_hints": True} if self.settings.stage == 2 and self.settings.depth_hints else {}
        return {
            name: [self.lessons(1).spread(each, [random] * len(each), mimicked, jitter) for each in groups]
            for name, mimicked in kinds.items()
        }

    def picture(self, validation: dict[str, list[Spread]]) -> Image.Image:
        """A column per target: the main view, the hint and the clean estimate if the stage has them, the truth."""

        def rows(spread: Spread) -> list[Tensor]:
            made = [self.model.backbone.decode(each[:SHOWN]) for each in self._worked(spread, whole=True)[1]]
            return [spread.inputs[spread.main], *made, spread.targets]

        return sample_sheet(rows(group[0]) for group in validation.values())

    def save(self, path: Path, steps: int) -> None:
        save_model(self.model, path, steps)

    def _album(self, random: Generator) -> Album:
        optics = self.model.backbone.optics
        if not self.renders:
            return MeshAlbum(self.objects.draw(random), optics, self.settings.azimuths, random)
        return RenderAlbum(self.renders[int(random.integers(len(self.renders)))], optics)

    def _worked(self, spread: Spread, whole: bool = False) -> tuple[dict[str, Tensor], list[Tensor]]:
        """The figures, and the latents that were made on the way."""
        backbone, stage = self.model.backbone, self.settings.stage
        with torch.no_grad():
            sources, clean = backbone.embed(spread.inputs, spread.input_poses), backbone.encode(spread.targets).float()
        figures, hints = {}, None
        if spread.hints is not None:
            with torch.no_grad():
                confidence = functional.adaptive_avg_pool2d(spread.hints[:, 4:], backbone.latent_size)
                hints = Hints(backbone.encode(spread.hints[:, :4]).float(), confidence)
        elif stage > 0:
            figures["lifting"], hints = self._lifted(spread, sources, clean, whole or stage == 2)
        made = [hints.latents] if hints else []
        if stage == 1:
            return figures | {"loss": figures["lifting"]}, made

        main, injection = sources[spread.main], self.model.injection
        noisy = clean + spread.sigma.view(-1, 1, 1, 1) * spread.noise
        pose = pose_with_lens(main.poses, spread.target_poses)
        with injection.attached(backbone, hints, pose) if injection and hints else nullcontext():
            estimate = backbone.denoise(noisy, spread.sigma, main, spread.target_poses)
        figures["diffusion"] = (
            (estimate - clean).square().mean(dim=(1, 2, 3)) * backbone.loss_weight(spread.sigma)
        ).mean()
        loss = figures["diffusion"] + self.settings.lifting_weight * figures.get("lifting", 0)
        return figures | {"loss": loss}, [*made, estimate]

    def _lifted(self, spread: Spread, sources: Sources, clean: Tensor, whole: bool) -> tuple[Tensor, Hints | None]:
        """The lifter's squared error on the spread's rays and, if ``whole``, hints that learn through those."""
        lifter, size = self.model.lifter, self.model.backbone.latent_size
        assert isinstance(lifter, TriplaneLifter)
        render = lifter.lifted(
            sources.latents, sources.poses, spread.target_poses, spread.usable, lambda _, count: spread.jitter[:count]
        )
        values = render(pixel_centres(size, clean.device)[spread.rays]).mT
        index = spread.rays[:, None].expand_as(values)
        error = ((values - clean.flatten(2).gather(2, index)).square().mean(dim=1) * spread.ray_weights).mean()
        if not whole:
            return error, None
        if not self.settings.rays:
            return error, Hints.from_planes(values.unflatten(2, (size, size)))
        with torch.no_grad():
            rest = render_pictures(render, size, clean)
        return error, Hints.from_planes(rest.flatten(2).scatter_add(2, index, values - values.detach()).view_as(rest))


def _first_model(recipe: Recipe, backbone_weights: Path | None) -> Model:
    """What the recipe starts from, with the parts that its stage adds."""
    settings, start = recipe.views, Path(recipe.start_from) if recipe.start_from else None
    if settings.backbone == "builtin" and settings.stage == 0 and not start:
        settings.unet.check_size(Builtin.latent_size, "views.unet")
        return Model("builtin", Builtin(settings.unet))
    model = loading.load_model(settings.backbone, start, backbone_weights)
    if not start or settings.stage == 0 or not isinstance(model.lifter, TriplaneLifter | None):
        model = Model(model.name, model.backbone, own_denoiser=model.own_denoiser)
    lifts = settings.stage == 1 or (settings.stage == 2 and settings.depth_hints < 1)  # else a new one would not learn
    if lifts and model.lifter is None:
        settings.triplane.unet.check_size(model.backbone.latent_size, "views.triplane.unet")
        model.lifter = TriplaneLifter(settings.triplane, model.backbone.channels)
    if settings.stage == 2:
        if model.injection is None:
            settings.injection.check_size(model.backbone.latent_size, "views.injection")
            model.injection = BlockInjection(settings.injection, model.backbone)
        model.injected = ("depth",) * (settings.depth_hints > 0) + ("triplane",) * (settings.depth_hints < 1)
    model.own_denoiser |= settings.stage == 0 or (settings.stage == 2 and not settings.frozen)
    return model
