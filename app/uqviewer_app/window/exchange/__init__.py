"""Contours and scans coming into the window and going out of it."""
