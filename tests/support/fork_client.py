"""Stands in for `python`: has the fork server run its arguments, and ends as that process does.

It imports next to nothing, since its own start is all that a command then waits for.
"""

import _signal
import _socket
import marshal
import os
import sys

address, *arguments = sys.argv[1:]
server = _socket.socket(_socket.AF_UNIX)
server.connect(address)
streams = b"".join(descriptor.to_bytes(4, sys.byteorder) for descriptor in range(3))
server.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, streams)])
server.sendall(marshal.dumps((arguments, os.getcwd(), dict(os.environ))))
for number in (_signal.SIGINT, _signal.SIGTERM):
    _signal.signal(number, lambda number, frame: server.send(bytes([number])))
if not (answer := server.recv(16)):
    sys.exit("the tests' fork server has gone")
if (status := int(answer)) < 0:
    if -status != _signal.SIGKILL:
        _signal.signal(-status, _signal.SIG_DFL)
    os.kill(os.getpid(), -status)
os._exit(status)
