"""Contours in RTSTRUCT, SEG and label-map files."""
