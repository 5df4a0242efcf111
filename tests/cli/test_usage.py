"""Mistakes on the command line."""

import signal
import subprocess
import sys

import pytest

from gossip.cli import main
from gossip.protocol.errors import Usage


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("channel ops hunter2", "a secret goes in a file, with --secret-file F"),
        ("channel ops -- hunter2", "too many arguments"),
        ("channel ops --secret=hunter2", "no option --secret (did you mean --secret-file?)"),
        ("channel ops --secret hunter2", "no option --secret"),
        ("join HASH --password hunter2", "a password goes in a file"),
        ("join HASH --password=hunter2", "--password: it takes no value"),
        ("join HASH -phunter2", "put `--` before"),
        ("id unlock hunter2", "a passphrase goes in a file"),
        ("msg bob use hunter2", "put text in quotes"),
    ],
)
def test_a_word_that_fits_nowhere_is_explained_and_never_repeated(line, cause):
    with pytest.raises(Usage) as refusal:
        main.parse(*main.find(line.split()))
    assert cause in str(refusal.value)
    assert "hunter2" not in str(refusal.value)


def test_an_interrupt_while_importing_shows_no_traceback():
    program = (
        "import signal, sys\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "def interrupt(event, args):\n"
        "    if event == 'import' and args[0] == 'gossip.actors.client.blocking':\n"
        "        signal.raise_signal(signal.SIGINT)\n"
        "sys.addaudithook(interrupt)\n"
        "from gossip.cli.main import main"
    )
    done = subprocess.run([sys.executable, "-P", "-c", program], capture_output=True)
    assert (done.returncode, done.stderr) == (-signal.SIGINT, b"")
