"""The dose in the window: its layer, its panel, and its part of the record."""
