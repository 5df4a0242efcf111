import shutil

import trio

from gossip.actors.client.home import connect
from gossip.cli.host import supervisor
from gossip.protocol.control.wire import LOCK, SOCKET


async def test_a_supervisor_renews_a_deleted_socket_and_ends_with_its_home(world, monkeypatch):
    monkeypatch.setattr(supervisor, "_HOME_CHECK", 0.05)
    home = await world.home("home")
    with (home.path / LOCK).open("w"), trio.fail_after(60):
        async with trio.open_nursery() as nursery:
            nursery.start_soon(supervisor.watch_home, home)
            (home.path / SOCKET).unlink()
            while not (sock := connect(str(home.path))):  # noqa: ASYNC110
                await trio.sleep(0.01)
            sock.close()
            assert not home.stopping.is_set()
            shutil.rmtree(home.path)
            home.path.mkdir()
            for name in (LOCK, SOCKET):  # a successor's
                (home.path / name).touch()
    assert home.stopping.is_set()
    await world.stop(home)
    assert (home.path / SOCKET).exists()
