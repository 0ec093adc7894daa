"""A system call filter that refuses to preallocate files, or to make them set-user-ID or set-group-ID.

Preallocating takes any amount of disk in an instant, before the worker can notice. Programs fall back
to writing, as they do on a filesystem that lacks it. A set-ID file in a workspace would give the
worker's rights to whoever runs it there.
"""

import errno
import os
import stat
import struct
from typing import NamedTuple


class _Machine(NamedTuple):
    audit_arch: int
    fallocate: int
    ioctl: int
    mode_setters: dict[int, int]
    """chmod, creat, mknod and their like: the call's number, and which argument is the mode."""
    openers: dict[int, int]
    """The same for open and openat, whose flags come just before the mode."""


_MACHINES = {
    "x86_64": _Machine(
        0xC000003E, 285, 16, {85: 1, 90: 1, 91: 1, 133: 1, 259: 2, 268: 2, 452: 2}, {2: 2, 257: 3}
    ),
    "aarch64": _Machine(0xC00000B7, 47, 29, {33: 2, 52: 1, 53: 2, 452: 2}, {56: 3}),
}
_IO_URING_SETUP, _OPENAT2, _FIRST_X32_CALL = 425, 437, 0x40000000
# FS_IOC_RESVSP, FS_IOC_RESVSP64 and FS_IOC_ZERO_RANGE.
_PREALLOCATING_IOCTLS = (0x40305828, 0x4030582A, 0x40305839)
# O_CREAT and __O_TMPFILE. Without them the mode is whatever its register held.
_CREATING = 0x400040

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
_ALLOW, _FAIL = 0x7FFF0000, 0x00050000
_NUMBER, _ARCHITECTURE, _ARGUMENTS = 0, 4, 16


def program() -> bytes:
    """In classic BPF, as bubblewrap's `--seccomp` takes it."""
    if (machine := _MACHINES.get(os.uname().machine)) is None:
        return _step(_RETURN, _ALLOW)
    absent, unsupported = _FAIL | errno.ENOSYS, _FAIL | errno.EOPNOTSUPP
    no_set_id = _return_if(_IF_ANY_BIT, stat.S_ISUID | stat.S_ISGID, _FAIL | errno.EPERM)
    if_creating = _return_unless(_IF_ANY_BIT, _CREATING, _ALLOW)
    no_preallocating = (_return_if(_IF_EQUAL, request, unsupported) for request in _PREALLOCATING_IOCTLS)
    return b"".join(
        [
            # 32-bit calls have other numbers, and a filter cannot read what io_uring and openat2 are asked.
            _step(_LOAD, _ARCHITECTURE),
            _return_unless(_IF_EQUAL, machine.audit_arch, absent),
            _step(_LOAD, _NUMBER),
            _return_if(_IF_AT_LEAST, _FIRST_X32_CALL, absent),
            _return_if(_IF_EQUAL, _IO_URING_SETUP, absent),
            _return_if(_IF_EQUAL, _OPENAT2, absent),
            _return_if(_IF_EQUAL, machine.fallocate, unsupported),
            _for_call(machine.ioctl, _argument(1), *no_preallocating),
            *(_for_call(call, _argument(mode), no_set_id) for call, mode in machine.mode_setters.items()),
            *(
                _for_call(call, _argument(mode - 1), if_creating, _argument(mode), no_set_id)
                for call, mode in machine.openers.items()
            ),
            _step(_RETURN, _ALLOW),
        ]
    )


def _for_call(number: int, *checks: bytes) -> bytes:
    """The call is allowed if it passes them. Other calls skip them."""
    allow = _step(_RETURN, _ALLOW)
    steps = b"".join([*checks, allow])
    return _step(_IF_EQUAL, number, skip_if_false=len(steps) // len(allow)) + steps


def _argument(index: int) -> bytes:
    return _step(_LOAD, _ARGUMENTS + 8 * index)


def _step(code: int, value: int, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    return struct.pack("HBBI", code, skip_if_true, skip_if_false, value)


def _return_if(test: int, value: int, outcome: int) -> bytes:
    return _step(test, value, skip_if_false=1) + _step(_RETURN, outcome)


def _return_unless(test: int, value: int, outcome: int) -> bytes:
    return _step(test, value, skip_if_true=1) + _step(_RETURN, outcome)
