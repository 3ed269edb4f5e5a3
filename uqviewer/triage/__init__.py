"""From a Prediction and a Profile to flags and a verdict."""
