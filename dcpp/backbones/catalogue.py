"""The backbones by name. Imports no torch."""

BACKBONES = ("builtin", "zero123", "zero123-xl", "stable-zero123", "syncdreamer", "sv3d-u", "sv3d-p")
