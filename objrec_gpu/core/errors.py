"""Errors whose message, one line with the cause and the remedy, is meant for the user."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager


class ObjrecError(Exception):
    """A failure that is not a bug. The command exits with 1."""


class UsageError(ObjrecError, ValueError):
    """The call itself is wrong. The command exits with 2."""


class LackingFeaturesError(UsageError):
    """The index does not have the features that the query needs. The message has the command that adds them."""

    def __init__(self, message: str, method: str = "") -> None:
        super().__init__(message)
        self.method = method


class ImageError(ObjrecError):
    """One image cannot be used. The message is the reason, without the path."""


class BusyError(ObjrecError):
    """Another process is writing to the index."""


class DamagedIndexError(ObjrecError):
    """A file of the index is missing or fails its checksum."""


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Put the picture's name before the reason why it cannot be used."""
    try:
        yield
    except ImageError as error:
        raise type(error)(f"{name}: {error}.") from error


def lacking_extra(feature: str, extra: str) -> str:
    return (
        f'{feature} needs the extra "{extra}". Install objrec again as you did, with [{extra}] after its name. '
        f'In a clone: pip install -e ".[{extra}]"'
    )


def require_choice(setting: str, value: object, choices: Collection[str]) -> None:
    if value not in choices:
        raise UsageError(f"{setting}={value} is not known. Use one of: {', '.join(choices)}.")


def require_range(setting: str, value: float | None, low: float, high: float) -> None:
    """Refuse a value outside [low, high], NaN included. None, an unset option, passes."""
    if value is not None and not low <= value <= high:
        raise UsageError(f"{setting}={value} is out of range. Use a value from {low:,} to {high:,}.")
