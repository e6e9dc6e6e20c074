from typing import Any, final

__all__ = [
    "VERSION",
    "Export",
    "Function",
    "Outcome",
    "check",
    "command",
    "compile",
    "libmvec_functions",
]

VERSION: str

@final
class Function:
    """A compiled function. A call checks its arguments, and runs without the GIL."""

    __name__: str
    def __call__(self, /, *args: Any) -> Any: ...

@final
class Export:
    @property
    def name(self) -> str: ...
    @property
    def symbol(self) -> str | None: ...
    def bind(self, address: int) -> Function: ...

@final
class Outcome:
    @property
    def text(self) -> str | None: ...
    @property
    def messages(self) -> list[tuple[str, str]]: ...
    @property
    def libraries(self) -> list[str]: ...
    @property
    def exports(self) -> list[Export]: ...
    @property
    def start(self) -> str | None: ...

def compile(
    name: str, text: bytes, options: dict[str, str], signatures: dict[str, str] | None
) -> Outcome: ...
def check(name: str, text: bytes) -> Outcome: ...
def libmvec_functions(library: str) -> list[str]: ...
def command(args: list[str]) -> int: ...
