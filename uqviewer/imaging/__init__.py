"""Grids, scans, structures and resampling. Arrays are (slice, row, column); space is LPS mm."""
