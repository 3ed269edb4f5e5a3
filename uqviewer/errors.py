"""The errors that users are meant to read."""


class UQViewerError(Exception):
    """Input or a situation that cannot be used. The text gives the cause and the remedy."""

    exit_status = 1


class CheckFailed(UQViewerError):
    """The work was done, and its outcome does not meet the limits that were set for it."""

    exit_status = 3


def os_reason(error: OSError) -> str:
    """The system's words for a failure, fit for the middle of a sentence."""
    if isinstance(error, FileNotFoundError):
        # Windows has several wordings for this, in the user's language.
        return "no such file or directory"
    return (error.strerror or "input/output error").lower()
