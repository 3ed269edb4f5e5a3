"""The errors that users are meant to read."""


class UQViewerError(Exception):
    """Input or a situation that cannot be used. The text gives the cause and the remedy."""


def os_reason(error: OSError) -> str:
    """The system's words for a failure, fit for the middle of a sentence."""
    return (error.strerror or "input/output error").lower()
