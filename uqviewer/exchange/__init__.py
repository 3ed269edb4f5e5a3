"""Exchanging scans and contours with other systems, by file and over the network."""
