"""Estimating the cameras that the user did not give."""
