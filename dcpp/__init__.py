"""A few pictures of an object in; new views, a turntable video and a textured mesh out."""

__version__ = "0.1.0"
