"""Angles from file names, such as ``hero_left.png``, ``az270.png`` or ``90.png``."""

import itertools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from dcpp.errors import InputError

_WORDS = {"front": 0.0, "left": 90.0, "back": 180.0, "rear": 180.0, "right": 270.0}
_POLES = {"top": 90.0, "bottom": -90.0}
_SIDES = {"side", "profile"}
_NUMBER = r"(-?\d{1,3}(?:\.\d+)?)(?!\d)"
_AZIMUTH = re.compile(rf"(?<![a-z])(?:az|azim|azimuth|yaw|angle)[ _=]?{_NUMBER}")
_DEGREES = re.compile(r"(?<![\d.])((?:^-)?\d{1,3}(?:\.\d+)?)[ _]?(?:deg|°)")
_ELEVATION = re.compile(rf"(?<![a-z])(?:el|elev|elevation)[ _=]?{_NUMBER}")
_BARE = re.compile(r"(0|45|90|135|180|225|270|315)")
_SMALLEST_STEP = 5  # numbers that lie closer are serial numbers


class Named(NamedTuple):
    """What a name says, in degrees."""

    azimuth: float | None  # None for a side view whose name leaves open which side
    elevation: float | None


def angles_from_names(paths: Sequence[Path]) -> list[Named] | None:
    """Each file's angles, or None unless every name tells its view."""
    stems = [path.stem for path in paths]
    words = [_words(stem) for stem in stems]
    shared = set.intersection(*words) if len(paths) > 1 else set()  # "left_shoe_front", "left_shoe_back"
    named = [_named(stem.casefold(), own - shared or own, own) for stem, own in zip(stems, words, strict=True)]
    angles = [each for each in named if each is not None]
    if len(angles) < len(paths):
        return _numbered(stems)
    if len(paths) == 1 and (len(words[0] & {*_WORDS, *_SIDES}) > 1 or words[0] & _POLES.keys()):
        return None  # "front_side_back" is a sheet, and "top_hat" a hat
    for (one, mine), (other, theirs) in itertools.combinations(zip(paths, angles, strict=True), 2):
        if mine == theirs and mine.azimuth is not None:
            raise InputError(f"{one} and {other} are named as the same view. Give each its angle with --azimuths.")
    return angles


def _words(stem: str) -> set[str]:
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", stem).casefold())
    return {re.sub(r"(?<=.)(view|side)$", "", word) for word in words}


def _named(stem: str, telling: set[str], words: set[str]) -> Named | None:
    stated = _ELEVATION.search(stem)
    elevation = float(stated[1]) if stated and abs(float(stated[1])) <= 90 else None
    if tagged := _AZIMUTH.search(stem) or _DEGREES.search(_ELEVATION.sub("", stem)) or _BARE.fullmatch(stem):
        return Named(float(tagged[1]) % 360, elevation)
    if words & {"quarter", "quarters", "threequarter"} and len(words & _WORDS.keys()) < 2:
        return None
    found = sorted({_WORDS[word] for word in telling & _WORDS.keys()})
    poles = [_POLES[word] for word in telling & _POLES.keys()]
    if poles:
        return Named(0.0, poles[0]) if len(poles) == 1 and not found else None
    if len(found) == 1:
        return Named(found[0], elevation)
    if len(found) == 2 and found[1] - found[0] != 180:  # "front_left"
        return Named(315.0 if found == [0, 270] else sum(found) / 2, elevation)
    return Named(None, elevation) if not found and telling & _SIDES else None


def _numbered(stems: Sequence[str]) -> list[Named] | None:
    """Names that differ only in one number, if those numbers are round, well apart and go some way round."""
    parts = [re.split(r"((?:(?<![^\W_])-)?\d+(?:\.5)?)", stem.casefold()) for stem in stems]
    if len({len(each) for each in parts}) > 1:
        return None
    differing = [(index, column) for index, column in enumerate(zip(*parts, strict=True)) if len(set(column)) > 1]
    if len(differing) != 1 or differing[0][0] % 2 == 0:
        return None
    texts = differing[0][1]
    numbers = [float(text) for text in texts]
    turn = sorted(number % 360 for number in numbers)
    round_ = all(abs(number) <= 360 and (number % 5 == 0 or number % 22.5 == 0) for number in numbers)
    steps = [after - before for before, after in zip(turn, [*turn[1:], turn[0] + 360], strict=True)]
    even = max(steps) - min(steps) <= 1 and turn[0] == 0
    counter = any(len(text.lstrip("-").partition(".")[0]) > 3 for text in texts)  # IMG_0090
    if counter or min(steps) < _SMALLEST_STEP or max(steps) > 315 or not (round_ or even):
        return None
    return [Named(number % 360, None) for number in numbers]
