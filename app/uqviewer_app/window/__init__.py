"""The review window. Nothing here may import torch."""
