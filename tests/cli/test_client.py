import socket
from concurrent.futures import ThreadPoolExecutor

from gossip.cli.client import Client
from gossip.protocol.control import SOCKET
from gossip.protocol.framing import frame


def test_a_safe_call_outlasts_a_supervisor_that_takes_a_connection_as_it_dies(agents):
    def serve(listener):
        for answer in (b"", b"", frame(b'{"ok": "here"}')):
            with listener.accept()[0] as connection:
                connection.recv(4096)
                connection.sendall(answer)

    with socket.socket(socket.AF_UNIX) as listener, ThreadPoolExecutor() as pool:
        listener.bind(str(agents.folder / SOCKET))
        listener.listen()
        listener.settimeout(10)
        pool.submit(serve, listener)
        with Client(str(agents.folder), {}, start=False) as client:
            assert client.insist("status") == "here"
