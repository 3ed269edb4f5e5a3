"""From a Scan to a Prediction."""
