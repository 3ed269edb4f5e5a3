"""Places that deserve a look, each in plain words: the model's doubts, and plain checks."""
