"""Architectures, dropout masks and the model folder."""
