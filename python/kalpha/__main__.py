"""The `kalpha` command."""

import signal
import sys

from . import _kalpha


def launcher() -> list[str]:
    """The words that start another process of the command."""
    # -P, which keeps the working folder out of the path, is new in 3.11.
    safe_path = ["-P"] if sys.version_info >= (3, 11) else []
    return [sys.executable, *safe_path, "-m", "kalpha"]


def main() -> int:
    """Runs the command line, and gives its exit status."""
    # The command has its own handler, and Python's would never get to run.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _kalpha.main(launcher(), ["kalpha", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
