"""The `omplower` command."""

import signal
import sys

from . import _native


def main() -> int:
    """Runs `omplower`."""
    return _run(sys.argv[1:])


def flang() -> int:
    """Runs `omplower fc` as one word, for build systems."""
    return _run(["fc", *sys.argv[1:]])


def _run(args: list[str]) -> int:
    # Python's own handler would wait for the command to return.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.command(["omplower", *args])


if __name__ == "__main__":
    sys.exit(main())
