"""Dose-volume histograms, goals, and which doubts about a contour matter to them."""
