"""Run a command, then write its seconds, peak bytes and exit code to a file.

    stopwatch.py RESULT TIMEOUT COMMAND...

Linux starts a child's peak memory at its parent's, so the parent has to be this small process
rather than the harness, which holds data.
"""

import os
import signal
import sys
import time
from pathlib import Path

if __name__ == "__main__":
    result, timeout, *command = sys.argv[1:]
    start = time.perf_counter()
    child = os.posix_spawnp(command[0], command, os.environ)
    signal.signal(signal.SIGALRM, lambda *_: os.kill(child, signal.SIGKILL))
    signal.setitimer(signal.ITIMER_REAL, float(timeout))
    _, status, usage = os.wait4(child, 0)
    signal.setitimer(signal.ITIMER_REAL, 0)
    seconds = time.perf_counter() - start
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    Path(result).write_text(f"{seconds} {peak} {os.waitstatus_to_exitcode(status)}")
