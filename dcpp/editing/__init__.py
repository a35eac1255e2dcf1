"""Changing a result from one repainted view."""
