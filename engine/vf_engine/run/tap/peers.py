"""Which user of this machine is at the other end of a loopback connection.

Linux tells through sock_diag(7), in one look-up however many connections are open.
"""

import os
import socket
import struct
import sys
from contextlib import suppress

Address = tuple[str, int]

_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST = 4, 20, 1
_ANY = 0xFFFFFFFF
_HEADER = struct.Struct("=IHHII")
_UID_AND_INODE = struct.Struct("=64xII")


def can_tell_users_apart(listener: Address) -> bool:
    """Other systems, and some sandboxes on Linux, don't say whose a socket is."""
    return _owner(listener, ("0.0.0.0", 0)) is not None


def is_a_stranger(theirs: Address, ours: Address) -> bool:
    """Not known to be this user, or root."""
    return _owner(theirs, ours) not in (os.geteuid(), 0)


def _owner(source: Address, destination: Address) -> int | None:
    if sys.platform == "linux":
        with (
            suppress(OSError),
            socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel,
        ):
            kernel.send(_question(source, destination))
            answer = kernel.recv(4096)
            if _HEADER.unpack_from(answer)[1] == _SOCK_DIAG_BY_FAMILY:
                uid, inode = _UID_AND_INODE.unpack_from(answer, _HEADER.size)
                # A socket that has been closed has no inode, and would pass for root's.
                return int(uid) if inode else None
    return None


def _question(source: Address, destination: Address) -> bytes:
    """An `inet_diag_req_v2`, in any state, on any interface, and with no cookie."""
    hosts = socket.inet_aton(source[0]), socket.inet_aton(destination[0])
    body = (
        struct.pack("=BBxxI", socket.AF_INET, socket.IPPROTO_TCP, _ANY)
        + struct.pack("!HH16s16s", source[1], destination[1], *hosts)
        + struct.pack("=III", 0, _ANY, _ANY)
    )
    return _HEADER.pack(_HEADER.size + len(body), _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST, 0, 0) + body
