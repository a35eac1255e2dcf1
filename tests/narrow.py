"""The narrow checkpoints and the reference's vectors of ``tests/parity``."""

import csv
import gzip
import json
import math
import zlib
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file

from dcpp.backbones.schedule import ALPHAS_CUMPROD
from dcpp.geometry.camera import Camera
from dcpp.geometry.poses import Poses

PARITY = Path(__file__).parent / "parity"
TOLERANCE = 1e-4


def listed(folder, narrow=False):
    """The rows of a folder's list of tensors, by name, with the shape as a tuple."""
    with gzip.open(PARITY / folder / f"{'narrow_' * narrow}tensors.tsv.gz", "rt") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    for row in rows:
        row["shape"] = () if row["shape"] == "scalar" else tuple(map(int, row["shape"].split("x")))
    return {row["name"]: row for row in rows}


def full_size(folder):
    """The published file's tensors, on the meta device."""
    return {name: torch.empty(row["shape"], device="meta") for name, row in listed(folder).items()}


def drawn(name, shape):
    """The weight rule."""
    x = np.random.default_rng(zlib.crc32(name.encode())).standard_normal(shape)
    if len(shape) >= 2:
        x /= math.sqrt(math.prod(shape[1:]))
    elif not name.endswith("mix_factor"):
        x = name.endswith(("weight", "gamma")) + 0.1 * x
    return torch.tensor(x, dtype=torch.float32)


def tensors(folder):
    """The narrow model's. dcpp works out the buffers for itself, so theirs are zeros."""
    made = {}
    for name, row in listed(folder, narrow=True).items():
        made[name] = drawn(name, row["shape"]) if row["kind"] == "weight" else torch.zeros(row["shape"])
        if row["kind"] == "weight":
            assert math.isclose(made[name].flatten()[0], float(row["first_value"]), rel_tol=1e-4), name
    return made


def checkpoint(folder, tmp_path_factory):
    """The path of the narrow checkpoint, in the published file's format. It is written once a run."""
    path = tmp_path_factory.getbasetemp() / f"narrow_{folder}.{'safetensors' if 'sv3d' in folder else 'ckpt'}"
    if not path.exists():
        if path.suffix == ".ckpt":
            torch.save({"state_dict": tensors(folder), "global_step": 105000}, path)
        else:
            save_file(tensors(folder), path)
    return path


def case(folder):
    return json.loads((PARITY / folder / "config.json").read_text())["case"]


def vectors(folder):
    return load_file(PARITY / folder / "vectors.safetensors")


def pictures(images, repeat=4):
    """(N, 3, S, S) from -1 to 1, of stored ``images`` (N, 64, 64, 3) or one such."""
    pixels = images.view(-1, *images.shape[-3:]).permute(0, 3, 1, 2) / 127.5 - 1
    return pixels.repeat_interleave(repeat, dim=2).repeat_interleave(repeat, dim=3).contiguous()


def poses(*cameras):
    """Of cameras given as in a ``case``: elevation, azimuth and distance."""
    return Poses.of([Camera.orbit(azimuth, up, distance, 49.134, 256) for up, azimuth, distance in cameras])


def ddim_step(x, noise, timestep, previous, fresh):
    """One step of DDIM with eta 1 (Song et al., 2021, eq. 12), which is the reference's sampler and not dcpp's."""
    now, then = float(ALPHAS_CUMPROD[timestep]), float(ALPHAS_CUMPROD[previous])
    clean, variance = (x - (1 - now) ** 0.5 * noise) / now**0.5, (1 - then) / (1 - now) * (1 - now / then)
    return then**0.5 * clean + (1 - then - variance) ** 0.5 * noise + variance**0.5 * fresh


def ddim(noise, x, step_noise):
    """The reference's ``out.sample``, given the guided prediction ``noise(x, timesteps)``."""
    for timestep, previous, fresh in zip((501, 251, 1), (251, 1, 0), step_noise, strict=True):
        x = ddim_step(x, noise(x, torch.full((len(x),), float(timestep))), timestep, previous, fresh)
    return x


def assert_matches(ours, stored):
    """Axes of length 1 do not count."""
    ours, stored = ours.squeeze(), stored.squeeze()
    assert ours.shape == stored.shape
    error = float((ours - stored).abs().max() / stored.abs().max())
    assert error <= TOLERANCE, f"off by {error:.1e} of the largest value"
