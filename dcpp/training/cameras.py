"""Trains the camera prior: ``python -m dcpp.training.cameras MESHES OUTPUT.safetensors``."""

import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_eval

from dcpp.calibration import network
from dcpp.calibration.network import RIM, SIDE, TURNS
from dcpp.data.objects import Objects, split_meshes
from dcpp.data.render import MeshRenderer
from dcpp.geometry.camera import Camera
from dcpp.networks.weights import save_weights
from dcpp.training.muon import Muon
from dcpp.training.shoots import random_light

OBJECTS, RINGS_EACH, STEPS, BATCH, RATE = 4500, 3, 6000, 48, 6e-3
SUBSETS = ((1, 1, 1, 1), (1, 0, 1, 0), (0, 1, 0, 1), (1, 1, 1, 0), (0, 0, 1, 1), (0, 1, 0, 0))  # of a ring's views


@dataclass(frozen=True, eq=False)
class Rings:
    """Sets of four views of one object each."""

    squares: Tensor  # (N, 4, SIDE, SIDE, 4) uint8, premultiplied
    facts: Tensor  # (N, 4, 9): the network's five values, whether level, whether drawn, the log aspect, the azimuth

    @classmethod
    def rendered(cls, objects: Objects, count: int, random: Generator) -> "Rings":
        squares = np.zeros((count * RINGS_EACH, 4, SIDE, SIDE, 4), np.uint8)
        facts = np.zeros((count * RINGS_EACH, 4, 9), np.float32)
        for index in range(count):
            character = random.random() < 0.08
            light = random_light(random, 8000) if random.random() < 0.93 else None
            renderer = MeshRenderer(objects.draw(random, character), light)
            for ring in range(index * RINGS_EACH, (index + 1) * RINGS_EACH):
                drawn = random.random() < (0.6 if character or light is None else 0.08)
                for view, camera in enumerate(_ring(random, drawn)):
                    squares[ring, view], facts[ring, view] = _shot(renderer, camera, drawn)
        return cls(torch.from_numpy(squares), torch.from_numpy(facts))

    def varied(self, chosen: Tensor) -> tuple[Tensor, Tensor]:
        """Squares in [0, 1] and their facts: recoloured, perhaps mirrored, and bent as drawings are."""
        squares, facts, count = self.squares[chosen], self.facts[chosen], len(chosen)
        mirrored = slice(count // 2)  # the order is random
        squares[mirrored] = squares[mirrored].view(torch.int32).flip(3).view(torch.uint8)
        facts[mirrored, :, 2:9:6] *= -1  # the origin's x and the azimuth
        squares = squares.float()
        if len(bent := (torch.rand(count) < 0.04 + 0.7 * facts[:, 0, 6]).nonzero()[:, 0]):
            sizes = 0.07 * torch.rand(len(bent), 1).expand(-1, 4)
            squares[bent] = _bent(squares[bent].flatten(0, 1), sizes.flatten()).unflatten(0, (-1, 4))
            facts[bent, :, 7] += sizes * torch.randn(len(bent), 4)
        mixes, shuffles = torch.eye(4).repeat(count, 1, 1), torch.eye(3)[torch.rand(count, 3).argsort()]
        mixes[:, :3, :3] = shuffles.lerp(torch.tensor(1 / 3), torch.rand(count, 1, 1) ** 3)
        mixes[:, :3, :3] *= 0.7 + 0.6 * torch.rand(count, 1, 1) + 0.1 * torch.randn(count, 1, 3)
        return (squares.view(count, -1, 4) @ (mixes / 255)).clamp_(0, 1).view_as(squares), facts


def _bent(squares: Tensor, sizes: Tensor) -> Tensor:
    """Squares (N, SIDE, SIDE, 4) moved smoothly by about ``sizes`` (N,), and less across their rims."""
    moves = torch.randn(len(sizes), 2, 5, 5) * sizes.view(-1, 1, 1, 1)
    moves[:, 0, :, [0, -1]] *= 0.3
    moves[:, 1, [0, -1]] *= 0.3
    steps = torch.linspace(-1, 1, 5)
    moves += torch.stack(torch.meshgrid(steps, steps, indexing="xy"))
    grid = functional.interpolate(moves, SIDE, mode="bilinear", align_corners=True).permute(0, 2, 3, 1)
    return functional.grid_sample(squares.permute(0, 3, 1, 2), grid, align_corners=True).permute(0, 2, 3, 1)


class Layers(nn.ModuleDict):
    """The network's layers. Batch normalisation follows each convolution, and is folded into it on saving."""

    def __init__(self) -> None:
        super().__init__({name: nn.Linear(*shape) for name, shape in network.MATRICES.items()})
        for name, shape in network.CONVOLUTIONS.items():
            self[name] = nn.Sequential(nn.Conv2d(*shape, padding=1, bias=False), nn.BatchNorm2d(shape[1]))

    def forward(self, name: str, x: Tensor) -> Tensor:
        return self[name](x) if name in network.MATRICES else self[name](x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)

    def losses(self, squares: Tensor, facts: Tensor) -> dict[str, Tensor]:
        views, pairs = network.look(self, squares, facts[..., 7])
        turn = (facts[:, None, :, 8] - facts[:, :, None, 8]).deg2rad()
        apart = (turn[..., None] / (2 * torch.pi) * TURNS - torch.arange(TURNS) + TURNS / 2) % TURNS - TURNS / 2
        wrong = -((1 - apart.abs()).relu() * network.turn_logits(self, pairs).log_softmax(-1)).sum(-1)
        used, others = torch.tensor(SUBSETS).float(), 1 - torch.eye(4)
        shares = functional.normalize(used[:, None] * others, p=1, dim=-1)
        turns = torch.stack([turn.cos(), turn.sin(), (2 * turn).cos(), (2 * turn).sin()], dim=-1)
        said = network.answers(self, views[:, None], pairs[:, None], turns[:, None], shares)
        errors = (said[..., network.VALUES] - facts[:, None, :, :5] / torch.tensor(network.UNITS)).abs()
        log_errors, weights = said[..., network.LOG_ERRORS], used[..., None] / used.sum() / len(facts)
        # Laplace's likelihood, partly freed of its weighting so that the hard cases are not given up.
        fit = (errors / log_errors.exp() + log_errors) * (log_errors.detach() / 2).exp()
        kinds = functional.binary_cross_entropy_with_logits(
            said[..., network.LEVEL :], facts[:, None, :, 5:7].expand(-1, len(used), -1, -1), reduction="none"
        )
        figures = {"turns": (wrong * others).mean() * 4 / 3, "kinds": (kinds * weights).sum()}
        fitted = (fit * weights * torch.tensor([2.5, 1.5, 0.3, 0.5, 0.4])).sum()
        figures["loss"] = fitted + 1.5 * figures["turns"] + 0.5 * figures["kinds"]
        means = (errors.detach() * weights).sum(dim=(0, 1, 2)) * torch.tensor(network.UNITS)
        return figures | {"elevation": means[network.ELEVATION], "nearness": means[network.NEARNESS]}

    def save(self, path: Path) -> None:
        folded = dict(self.eval().items())
        for name in network.CONVOLUTIONS:
            convolution, norm = self[name].children()
            assert isinstance(convolution, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d)
            folded[name] = fuse_conv_bn_eval(convolution, norm)
        save_weights(nn.ModuleDict(folded).state_dict(), {"prior": "cameras", "format": 1}, path)


def train(rings: Rings, held_out: Rings, steps: int = STEPS) -> Layers:
    torch.manual_seed(0)
    layers = Layers().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = Muon([{"params": list(layers.parameters())}], RATE, weight_decay=0.08)
    for step in range(1, steps + 1):
        optimiser.param_groups[0]["lr"] = RATE * min(step / 50, 1, 1.3 * (1 - step / steps) + 0.01)
        optimiser.zero_grad()
        layers.losses(*rings.varied(torch.randint(len(rings.facts), (BATCH,))))["loss"].backward()
        optimiser.step()
        if step % 500 == 0 or step == steps:
            with torch.no_grad():
                figures = layers.eval().losses(*held_out.varied(torch.arange(len(held_out.facts))))
            print(step, *(f"{name} {value:.3f}" for name, value in figures.items()), flush=True)
            layers.train()
    return layers


def lessons(meshes: Path) -> tuple[Rings, Rings]:
    """Rings to train on, and rings of held-out meshes and other procedural objects."""
    random, (used, held_out) = np.random.default_rng(0), split_meshes(meshes)
    return Rings.rendered(Objects(used), OBJECTS, random), Rings.rendered(Objects(held_out), 100, random)


def _ring(random: Generator, drawn: bool) -> list[Camera]:
    """Mostly quarter turns from one of the object's sides, at one elevation."""
    start = 90 * random.integers(4) + random.choice([0, random.normal(0, 8), random.uniform(0, 90)], p=[0.6, 0.2, 0.2])
    layouts = [90.0 * np.arange(4), 45.0 * random.permutation(8)[:4], random.uniform(0, 360, 4)]
    azimuths = start + layouts[random.choice(3, p=[0.8, 0.12, 0.08])]
    if drawn:
        return [Camera.orbit(azimuth, 0, 30, 3, SIDE) for azimuth in azimuths]
    elevations = np.full(4, random.choice([0, random.uniform(0, 36), random.uniform(-25, 60)], p=[0.2, 0.62, 0.18]))
    if random.random() < 0.14:
        spread = random.choice([4, 8, 22])
        azimuths, elevations = azimuths + random.normal(0, 7, 4), elevations + random.normal(0, spread, 4)
    nearness = random.uniform(0.04, 0.75 if random.random() < 0.8 else 1)
    return [Camera.orbit(*at, 1 / nearness, 50, SIDE) for at in zip(azimuths, elevations.clip(-70, 70), strict=True)]


def _shot(renderer: MeshRenderer, camera: Camera, drawn: bool) -> tuple[np.ndarray, list[float]]:
    pixels = camera.project(renderer.vertices)[0]
    low, high = pixels.min(axis=0), pixels.max(axis=0)
    size = np.maximum(high - low, (high - low).max() / 50)
    middle, half = (low + high) / 2, size * SIDE / (SIDE - 2 * RIM) / 2
    square = renderer.render(camera.cropped((*(middle - half), *(middle + half)), SIDE, SIDE)).rgba
    origin = (SIDE / 2 - middle) * (1, -1) / size.max()
    values = [camera.elevation, 1 / camera.distance, *origin, np.log(size.max() * camera.distance / camera.fx)]
    square = np.asarray(Image.fromarray(square).convert("RGBa"))
    return square, [*values, camera.elevation == 0, drawn, np.log(size[0] / size[1]), camera.azimuth]


if __name__ == "__main__":
    train(*lessons(Path(sys.argv[1]))).save(Path(sys.argv[2]))
