"""Wording that messages and tables share."""


def plural(noun: str, count: int) -> str:
    """The noun as it follows that number: 1 car, but 2 cars."""
    return noun if count == 1 else f"{noun}s"
