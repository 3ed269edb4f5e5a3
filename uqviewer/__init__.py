"""The UQViewer engine."""
