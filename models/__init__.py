"""Shipped model folders and training recipes."""
