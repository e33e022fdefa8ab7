"""The `widest` command."""

import signal
import sys

from . import _native


def main() -> int:
    # Python's handler would wait for the command to return. The command sets its own.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # The name that it was called by matters: a link named `svm-train` is that tool.
    name = "widest" if __name__ == "__main__" else sys.argv[0]
    return _native.run_command([name, *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
