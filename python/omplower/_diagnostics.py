"""What the compiler finds, and the exceptions that carry it."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class Location:
    """A place in a file. Lines and columns count from 1, and 0 means unknown."""

    file: str
    line: int
    column: int


@dataclass(frozen=True)
class Note:
    """A second place that explains a diagnostic."""

    message: str
    location: Location


@dataclass(frozen=True)
class Diagnostic:
    """One finding about a program. As a string, it has excerpts of the source."""

    level: Literal["error", "warning", "remark"]
    code: str
    message: str
    location: Location | None
    notes: tuple[Note, ...]
    hint: str | None
    rendered: str = field(repr=False)

    def __str__(self) -> str:
        return self.rendered.rstrip("\n")


class CompileError(Exception):
    """The module does not compile. At least one of `diagnostics` is an error."""

    def __init__(self, diagnostics: list[Diagnostic]) -> None:
        super().__init__(diagnostics)
        self.diagnostics = diagnostics

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.diagnostics))


class CompileWarning(UserWarning):
    """A module that has been loaded is very likely wrong."""


class LoadError(Exception):
    """The module compiles, but cannot be loaded into this process."""


def read_diagnostic(text: str, rendered: str) -> Diagnostic:
    """Converts the compiler's JSON."""
    fields: dict[str, Any] = json.loads(text)
    location = fields["location"] and Location(**fields["location"])
    notes = tuple(Note(it["message"], Location(**it["location"])) for it in fields["notes"])
    level, code, message, hint = (fields[key] for key in ("level", "code", "message", "hint"))
    return Diagnostic(level, code, message, location, notes, hint, rendered)
