"""A script that takes a server's locks, drops root if told to, and becomes the server.

Usage: launcher.py PID_LOCK_FD WORKERS_LOCK_FD [UID:GID] PROGRAM [ARGUMENT...], with an empty third
argument to stay the same user. It goes ahead on a byte from standard input, and gives up if that
closes first. It is a script because `preexec_fn` is unsafe beside threads.
"""

import fcntl
import os
import signal
import sys

if __name__ == "__main__":
    pid_lock, workers_lock, account, *command = sys.argv[1:]
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # one that Python has only noted is lost in exec
    try:
        # A record lock survives exec but not fork, so it names the server's main process.
        fcntl.lockf(int(pid_lock), fcntl.LOCK_EX | fcntl.LOCK_NB)
        if not os.read(sys.stdin.fileno(), 1):
            sys.exit("the command that started this server was interrupted")
        # An flock survives both, so this waits for the workers of a killed predecessor.
        fcntl.flock(int(workers_lock), fcntl.LOCK_EX)
        if account:
            uid, gid = map(int, account.split(":"))
            os.setgroups([])
            os.setgid(gid)
            os.setuid(uid)
        os.execv(command[0], command)
    except OSError as error:
        sys.exit(f"cannot run {command[0]}: {error}")
