"""Measuring a model on labelled scans, and setting its limits."""
