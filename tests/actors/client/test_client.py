import socket
from concurrent.futures import ThreadPoolExecutor

from gossip.actors.client.blocking import Client
from gossip.actors.client.dialer import WhenAbsent
from gossip.protocol.control.caller import Caller
from gossip.protocol.control.operations.status import GetStatus
from gossip.protocol.control.wire import SOCKET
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
        with Client(str(agents.folder), Caller(), WhenAbsent.REFUSE) as client:
            assert client.call(GetStatus()) == "here"
