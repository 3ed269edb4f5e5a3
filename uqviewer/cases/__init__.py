"""Labelled scans from wherever a site keeps them, split by patient."""
