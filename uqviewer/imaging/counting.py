"""Numbers and names in sentences."""


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def printable(text: str) -> str:
    """Control characters from a header must not reach a terminal."""
    return "".join(filter(str.isprintable, text))
