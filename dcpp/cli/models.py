import dcpp_models

from dcpp.backbones.catalogue import outside_models
from dcpp.cli.terminal import answer

SHIPPED = {
    "builtin": ("--backbone builtin, the default, with its tri-plane lifter", "MIT"),
    "depth": ("--lifter depth, the default", "MIT; its ResNet-18 Apache-2.0"),
    "cameras": ("estimating the cameras that were not given", "MIT"),
    "scene": ("dcpp scene, by default", "MIT"),
}


def models() -> None:
    """List every model that dcpp can use: its size, licence and source, and whether it is on disk."""
    for name, (use, licence) in SHIPPED.items():
        if (path := dcpp_models.FOLDER / f"{name}.safetensors").is_file():
            _show(name, use, size=_size(path.stat().st_size / 1e9), licence=licence, source="dcpp", on_disk=path)
    for each in outside_models().values():
        _show(
            each.name,
            each.use,
            size="about " * each.estimated + _size(each.size),
            licence=each.licence,
            source=f"{each.file} from {each.source}" + ", by hand" * each.manual,
            on_disk=each.on_disk() or ("no" + f"; its place is {each.home}" * each.manual),
            unconfirmed=each.doubt,
        )
    answer("Only SAM's and VGG's links were tried. Read a model's own licence before you rely on it.")


def _show(name: str, use: str, **facts: object) -> None:
    lines = (f"  {label.replace('_', ' '):<12} {value}\n" for label, value in facts.items() if value)
    answer(f"{name:<14} {use}\n{''.join(lines)}")


def _size(gigabytes: float) -> str:
    return f"{gigabytes:g} GB" if gigabytes >= 1 else f"{1000 * gigabytes:.3g} MB"
