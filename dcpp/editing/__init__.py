"""Repainting one view of a result."""
