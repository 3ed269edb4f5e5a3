"""Corrected masks and their edit history."""
