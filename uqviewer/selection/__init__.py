"""Which series fits a model, and the further contrasts that it reads."""
