"""The strips and panels round the image."""
