"""Runs between the two layers of a command's sandbox, then execs the inner one.

It is already in the command's network namespace but can still see Python, which the command cannot. It is
started as a script for every command, so it imports as little as it can.
"""

import ctypes
import os
import resource
import sys

PROXY_PORT = 3128

_MS_RDONLY, _MS_REMOUNT, _MS_BIND, _MS_NOSUID_NODEV_NOEXEC = 1, 32, 4096, 2 | 4 | 8
_PR_CAP_AMBIENT, _PR_CAP_AMBIENT_CLEAR_ALL = 47, 4


def _protect_devices() -> None:
    """Root owns devices like /dev/null, so a root worker's command could change their modes on the host."""
    libc = ctypes.CDLL(None, use_errno=True)
    kept = os.statvfs("/dev").f_flag & _MS_NOSUID_NODEV_NOEXEC
    if libc.mount(None, b"/dev", None, _MS_REMOUNT | _MS_BIND | _MS_RDONLY | kept, None):
        sys.exit(f"cannot make /dev read-only: {os.strerror(ctypes.get_errno())}")
    libc.prctl(_PR_CAP_AMBIENT, _PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0)


def _send_proxy_socket(channel: int) -> None:
    """A socket stays in the namespace where it was made, so the worker can answer here from outside."""
    import socket

    with socket.socket(fileno=channel) as worker, socket.create_server(("127.0.0.1", PROXY_PORT)) as listener:
        socket.send_fds(worker, [b"."], [listener.fileno()])


def main(channel: int, memory: int, tasks: int, file_size: int, command: list[str]) -> None:
    _protect_devices()
    if channel >= 0:
        _send_proxy_socket(channel)
    for kind, value in (
        (resource.RLIMIT_DATA, memory),
        (resource.RLIMIT_NPROC, tasks),
        (resource.RLIMIT_FSIZE, file_size),
        (resource.RLIMIT_CORE, 0),
    ):
        ceiling = resource.getrlimit(kind)[1]
        limit = value if ceiling == resource.RLIM_INFINITY else min(value, ceiling)
        resource.setrlimit(kind, (limit, limit))
    # When the machine runs out of memory, the kernel should pick a command rather than the service.
    os.write(os.open("/proc/self/oom_score_adj", os.O_WRONLY), b"1000")
    # Python ignores SIGPIPE and SIGXFSZ, and the command would inherit that.
    for number in (13, 25):
        ctypes.CDLL(None).signal(number, None)
    os.execve(command[0], command, {})


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]), int(sys.argv[4]), sys.argv[5:])
