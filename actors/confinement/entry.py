"""The first program in a sandbox. It proves that the walls hold, and then becomes the real one.

It is given to `python -c`, and imports only built-in modules, so that it starts in about 10 ms.
Its orders come over the socket that its argument names. The environment comes that way too, or
a variable such as LD_PRELOAD would also act on bubblewrap, outside the sandbox.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import marshal
import posix
import sys


def _breach(canary: str, port: int) -> str:
    attempts = {
        "read a file outside": lambda: posix.open(canary, posix.O_RDONLY),
        "write a file outside": lambda: posix.open(f"{canary}.new", posix.O_CREAT, 0o600),
        "reach a server outside": lambda: _socket.socket().connect(("127.0.0.1", port)),
    }
    for what, attempt in attempts.items():
        try:
            attempt()  # type: ignore[no-untyped-call]
        except OSError:
            continue
        return f"a program in it could {what}"
    return ""


def _listen(address: str, port: int) -> _socket.socket:
    listener = _socket.socket(_socket.AF_INET6 if ":" in address else _socket.AF_INET)
    listener.bind((address, port))
    listener.listen(_socket.SOMAXCONN)
    return listener


def _main() -> None:
    link, orders = _socket.socket(fileno=int(sys.argv[1])), b""
    while chunk := link.recv(1 << 16):
        orders += chunk
    argv, environment, canary, addresses = marshal.loads(orders)
    if breach := _breach(*canary):
        sys.exit(breach)
    # Gossip accepts on these from outside, so nothing has to relay for it in here.
    listeners = [_listen(*address) for address in addresses]
    numbers = b"".join(each.fileno().to_bytes(4, sys.byteorder) for each in listeners)
    link.sendmsg([b"!"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, numbers)] * bool(numbers))
    link.close()
    for name in ("SIGINT", "SIGTERM", "SIGPIPE", "SIGXFSZ"):
        _signal.signal(getattr(_signal, name), _signal.SIG_DFL)
    try:
        posix.execve(argv[0], argv, posix.environ | environment)
    except OSError as error:
        print(f"{argv[0]}: {error.strerror}", file=sys.stderr)
        sys.exit(127)


if __name__ == "__main__":
    _main()
