"""Each module declares its commands. They import the engine only when run, to start fast."""
