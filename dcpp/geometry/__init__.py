"""Cameras, rays and projection: written once, used by all."""
