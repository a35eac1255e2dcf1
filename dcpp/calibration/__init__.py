"""Estimating the cameras that the user did not give."""

FAR = 30.0  # the distance of a camera without perspective: an object 1 across spans 2 degrees
NEAREST, FARTHEST = 1.0, 500.0  # with no known lens. Further off, nothing changes but that single precision runs out
