"""A character from two drawings: python examples/character.py [OUTPUT]"""

import sys
from pathlib import Path

import dcpp

HERE = Path(__file__).parent


def main(output: str | None = None, **options) -> dcpp.Result:
    """The files' names say which side each drawing shows. ``options`` go to ``dcpp.generate``."""
    result = dcpp.generate([HERE / "front.png", HERE / "back.png"], output, **options)
    print(f"Open {result.folder / 'index.html'}")
    return result


if __name__ == "__main__":
    main(*sys.argv[1:])
