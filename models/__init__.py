"""The built-in weights with their recipes and cards; installed as the package dcpp_models."""

from pathlib import Path

FOLDER = Path(__file__).parent
