"""Run a command for no longer than standard input stays open.

The pipe closes when its writer dies, even by SIGKILL. A line on it asks for a clean stop.
"""

import os
import subprocess
import sys
import threading


def _obey(child: "subprocess.Popen[bytes]") -> None:
    while os.read(0, 1):
        child.terminate()
    child.kill()


if __name__ == "__main__":
    command = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL)
    threading.Thread(target=_obey, args=[command], daemon=True).start()
    sys.exit(command.wait())
