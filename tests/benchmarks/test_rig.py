import time
from contextlib import suppress

import pytest

from tests.benchmarks.__main__ import Row, measure
from tests.benchmarks.rig import Talker


@pytest.mark.timeout(30, method="thread")  # the rig needs the alarm signal
def test_a_peer_that_hangs_fails_its_row(capfd):
    peers = []

    def hanging(rig):
        peers.append(rig.spawn(["sleep", "600"]))
        with suppress(OSError):  # as a client that retries does
            Talker(peers[0]).hear()
        time.sleep(600)

    row = Row("a row", lambda rig: 1, {"stuck": hanging}, ">=1")
    assert not measure(row, runs=5, alone=False, limit=0.2)
    assert "stuck: no result in 0.2 s | | failed" in capfd.readouterr().out
    assert [peer.returncode for peer in peers] == [-9]
