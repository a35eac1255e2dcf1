"""The diffusion models that make new views, each behind the interface in ``base``."""
