"""Meshes, their renderer, and procedural shapes."""
