"""Mistakes on the command line."""

import random
import signal
import subprocess
import sys

import pytest

from gossip.cli import command as commands
from gossip.cli import main, parser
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
        parser.parse(*main.find(line.split()))
    assert cause in str(refusal.value)
    assert "hunter2" not in str(refusal.value)


def test_a_command_line_is_read_as_argparse_reads_it():
    chance, accepted = random.Random(1), 0
    plain = ["bob", "7", "-5", "-", "", "- a list", "-x", "--no-such", "on", "read", "a=b"]
    for command in commands.everything():
        oracle = parser.described(command)
        oracle.error = lambda message: 1 / 0
        options = [arg for arg in command.args if arg.is_option]
        words = [*plain, "--json", *(f"{arg.name}=7" for arg in options)]
        words += [arg.name for arg in options if arg.options.get("nargs") != "?"]
        for _ in range(25):
            argv = chance.choices(words, k=chance.randrange(5))
            argv += chance.choice([[], [], ["--", "--json"]])
            try:
                ours = vars(parser.parse(command, argv))
            except Usage as mistake:
                if "it is empty" in str(mistake) or command.name in ("join", "invite"):
                    continue  # rules of our own
                with pytest.raises(ZeroDivisionError):
                    oracle.parse_intermixed_args(argv)
            else:
                theirs = vars(oracle.parse_intermixed_args(argv))
                assert ours == {"identity": None, "gossip": None} | theirs, (command.name, argv)
                accepted += 1
    assert accepted > 300


def test_an_interrupt_while_importing_shows_no_traceback():
    program = (
        "import signal, sys\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "def interrupt(event, args):\n"
        "    if event == 'import' and args[0] == 'gossip.actors.client.blocking':\n"
        "        signal.raise_signal(signal.SIGINT)\n"
        "sys.addaudithook(interrupt)\n"
        "sys.argv[0] = '/usr/bin/gossip'\n"
        "from gossip.cli.main import main"
    )
    done = subprocess.run([sys.executable, "-P", "-c", program], capture_output=True)
    assert (done.returncode, done.stderr) == (-signal.SIGINT, b"")
