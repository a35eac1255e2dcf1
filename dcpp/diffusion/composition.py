"""DreamComposer++ at work: new views of one object from all of its inputs, which are encoded once."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from dcpp.backbones.base import Sources
from dcpp.diffusion.loading import Setup
from dcpp.diffusion.pictures import as_rgba, as_tensor, with_background
from dcpp.diffusion.sampler import sample, seeded_noise
from dcpp.diffusion.staging import Staging
from dcpp.geometry.camera import Camera, spread_out
from dcpp.geometry.placement import beside
from dcpp.geometry.poses import Poses, nearness, pose_with_lens
from dcpp.geometry.reshoot import reshot
from dcpp.geometry.view import Hint, View
from dcpp.injection.base import Hints
from dcpp.injection.guidance import blended_inputs, from_hint, held
from dcpp.surface.hints import render_hint
from dcpp.surface.paint import Painter

MOST_SOURCES = 12
TRUST = 0.3  # of a generated view, against 1 for an input


@dataclass(frozen=True, eq=False)
class Composition:
    setup: Setup
    staging: Staging
    sources: Sources
    main: Camera  # staged: the view that a ring starts from

    @classmethod
    @torch.no_grad()
    def of(cls, inputs: Sequence[View], box: tuple[np.ndarray, np.ndarray], setup: Setup) -> Composition:
        """For an object within ``box``. The order of the inputs is immaterial: the main view is the most frontal."""
        backbone = setup.model.backbone
        staging = Staging.around(*box, [view.camera for view in inputs], backbone.optics)
        inputs = sorted(inputs, key=lambda view: (round(view.camera.forward[2], 3), view.camera.azimuth))
        inputs = [inputs[index] for index in spread_out([view.camera.forward for view in inputs], MOST_SOURCES)]
        cameras = [staging.staged(view.camera) for view in inputs]
        pictures = [reshot(view, staging.in_world(camera)) for view, camera in zip(inputs, cameras, strict=True)]
        poses = Poses.of([staging.told(camera) for camera in cameras], backbone.device)
        composition = cls(setup, staging, backbone.embed(as_tensor(pictures, backbone.device), poses), cameras[0])
        return composition._with_back() if len(inputs) == 1 and setup.lifter == "triplane" else composition

    def moved(self, scale: float, offset: np.ndarray) -> Composition:
        return replace(self, staging=self.staging.moved(scale, offset))

    @torch.no_grad()
    def views(self, wanted: Sequence[Camera], painter: Painter | None = None) -> list[View]:
        """Views from the places of the ``wanted`` cameras or, if the backbone has a ring, from that.

        They have the backbone's own size and framing. ``painter`` gives the depth lifter's hints.
        """
        backbone, staging = self.setup.model.backbone, self.staging
        cameras = backbone.optics.targets(self.main, [staging.staged(camera) for camera in wanted])
        at_once, made = backbone.optics.ring or backbone.views_at_once, []
        side = backbone.latent_size
        noise = seeded_noise((len(cameras), backbone.channels, side, side), self.setup.seed, backbone.device)
        for start in range(0, len(cameras), at_once):
            some = cameras[start : start + at_once]
            in_world = [staging.in_world(camera) for camera in some]
            targets = Poses.of([staging.told(camera) for camera in some], backbone.device)
            painted = [render_hint(painter, at) for at in in_world] if painter and self.setup.lifter == "depth" else []
            hints = self._hints(targets, painted)
            with backbone.precision():
                latents = self._sampled(targets, hints, noise[start : start + at_once])
            pictures = as_rgba(backbone.decode(latents), painted)
            made += [View(*each, "generated", TRUST) for each in zip(pictures, in_world, strict=True)]
        return made

    def _with_back(self) -> Composition:
        """With a second source: the view that the backbone alone makes from behind."""
        backbone, main = self.setup.model.backbone, self.main
        behind = self.staging.in_world(backbone.optics.camera(main.azimuth + 180, main.elevation, main.distance))
        alone = replace(self, setup=replace(self.setup, lifter="none")).views([behind])
        back = max(alone, key=lambda view: view.camera.forward @ behind.forward)
        poses = Poses.of([self.staging.told(self.staging.staged(back.camera))], backbone.device)
        return replace(self, sources=self.sources + backbone.embed(as_tensor([back.rgba], backbone.device), poses))

    def _hints(self, targets: Poses, painted: Sequence[Hint]) -> Hints | None:
        model, size = self.setup.model, self.setup.model.backbone.latent_size
        if self.setup.lifter == "triplane":
            assert model.lifter is not None
            with model.backbone.precision():
                return Hints.from_planes(model.lifter(self.sources.latents, self.sources.poses, targets, size).float())
        if not painted:
            return None
        latents = model.backbone.encode(as_tensor([hint.rgba for hint in painted], model.backbone.device))
        confidence = latents.new_tensor(np.stack([with_background(h.confidence, h.rgba[..., 3]) for h in painted]))
        return Hints(latents, functional.adaptive_avg_pool2d(confidence[:, None], size))

    def _sampled(self, targets: Poses, hints: Hints | None, noise: Tensor) -> Tensor:
        """(T, C, s, s) the latents of the targets, from ``noise`` of that shape."""
        backbone, sigmas = self.setup.model.backbone, self.setup.model.backbone.sigmas(self.setup.steps)
        mains, weights = nearness(self.sources.poses, targets).argmax(dim=1)[None], noise.new_ones(1, len(targets))
        if backbone.optics.ring:
            mains = torch.zeros_like(mains)
        if hints is None or self.setup.conditioning == "injection":
            main = self.sources[mains[0]]
            return sample(lambda x, sigma: self._denoised(x, sigma, main, targets, hints), sigmas[0] * noise, sigmas)

        if not backbone.optics.ring:
            mains, weights = blended_inputs(self.sources.poses, targets)

        def guided(noisy: Tensor, sigma: float) -> Tensor:
            each = torch.stack([self._denoised(noisy, sigma, self.sources[main], targets) for main in mains])
            return held((each * weights[..., None, None, None]).sum(dim=0), hints)

        sigmas = from_hint(sigmas, backbone.hint_sigma)
        return sample(guided, hints.latents + sigmas[0] * noise, sigmas)

    def _denoised(
        self, noisy: Tensor, sigma: float, main: Sources, targets: Poses, hints: Hints | None = None
    ) -> Tensor:
        """The clean estimate under classifier-free guidance, with the ``hints`` injected."""
        backbone, injection = self.setup.model.backbone, self.setup.model.injection

        def branch(conditioned: bool) -> Tensor:
            pose = pose_with_lens(main.poses, targets)
            with injection.attached(backbone, hints, pose, conditioned) if injection and hints else nullcontext():
                return backbone.denoise(noisy, noisy.new_full((len(noisy),), sigma), main, targets, conditioned).float()

        scale = torch.as_tensor(backbone.guidance_scale())
        if bool((scale == 1).all()):
            return branch(True)
        return branch(False).lerp(branch(True), beside(noisy, scale.numpy()).view(-1, 1, 1, 1))
