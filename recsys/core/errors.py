"""Errors that the command line reports in a few lines, without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(Exception):
    """A mistake that the user can mend. The message names the cause and the mend."""


class ScoreError(UserError):
    """A model produced something that is not a number."""


class UnknownIdWarning(UserWarning):
    """A request named a user or an item that the run's data does not have."""


class Stopped(BaseException):
    """A signal ended the run. Not a KeyboardInterrupt, which Lightning would turn into a bare exit."""

    def __init__(self, signal_number: int, message: str = "Stopped.") -> None:
        super().__init__(message)
        self.signal_number = signal_number


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or else all of them."""
    choices = sorted(known)
    nearest = get_close_matches(word, choices, n=1)
    return f"Did you mean {nearest[0]}?" if nearest else f"Choose from: {', '.join(choices)}."
