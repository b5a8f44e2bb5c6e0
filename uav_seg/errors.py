"""The errors that the library raises on purpose."""

from enum import Enum


class UavSegError(Exception):
    """Base of every error that carries a one-line message for the user."""

    def __str__(self) -> str:
        """What it quotes from a file may hold line breaks, terminal codes or bytes that are not text."""
        return "".join(each if each.isprintable() else " " if each.isspace() else "?" for each in super().__str__())


class InputError(UavSegError, ValueError):
    """A file, message or setting that cannot be used."""


class Failure(str, Enum):
    """Why there is no safe trajectory."""

    START_OCCUPIED = "start_occupied"
    START_OUTSIDE_MAP = "start_outside_map"
    GOAL_OCCUPIED = "goal_occupied"
    GOAL_OUTSIDE_MAP = "goal_outside_map"
    NO_PATH = "no_path"
    SEARCH_LIMIT = "search_limit"
    CHECK_FAILED = "check_failed"


class PlanningError(UavSegError):
    """No safe trajectory exists, or none was found."""

    def __init__(self, failure: Failure, detail: str) -> None:
        super().__init__(failure, detail)
        self.failure = failure
        self.detail = detail

    def __str__(self) -> str:
        return f"{self.failure.value}: {self.detail}"
