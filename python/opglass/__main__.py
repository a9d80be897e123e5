"""The `opglass` command of a wheel: becomes the real one, which lies inside the package."""

import os
import signal
import sys

from ._paths import COMMAND


def main() -> None:
    # Python ignores these, and the recorded program would inherit that.
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    os.execv(COMMAND, [COMMAND, *sys.argv[1:]])


if __name__ == "__main__":
    main()
