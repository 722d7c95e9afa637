"""Run one command under a time cap, and print its seconds, peak bytes and exit status.

A child's peak memory starts from its parent's, so commands are started from this small process.
"""

import os
import signal
import sys
import time

if __name__ == "__main__":
    cap, *arguments = sys.argv[1:]
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    start = time.perf_counter()
    child = os.posix_spawnp(arguments[0], arguments, os.environ, file_actions=quiet, setpgroup=0)
    for reason in (signal.SIGALRM, signal.SIGINT, signal.SIGTERM):
        signal.signal(reason, lambda *_: os.killpg(child, signal.SIGKILL))
    signal.setitimer(signal.ITIMER_REAL, float(cap))
    _, status, usage = os.wait4(child, 0)
    seconds = time.perf_counter() - start
    signal.setitimer(signal.ITIMER_REAL, 0)
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(seconds, peak, os.waitstatus_to_exitcode(status))
