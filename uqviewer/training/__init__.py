"""Fitting a network to labelled scans."""
