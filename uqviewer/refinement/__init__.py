"""Carrying a correction that was made in one plane, or at a few points, over the whole contour."""
