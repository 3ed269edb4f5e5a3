"""What a user does from start to end. The window, the command line and `api` call these."""
