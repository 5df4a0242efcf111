"""A detached supervisor. Stdout is its starter's pipe: it closes when all is up, or says why."""

import gc
import os
import sys


def _ready() -> None:
    with open(os.devnull, "w") as nothing:
        os.dup2(nothing.fileno(), 1)


def main() -> None:
    if os.fork():
        os._exit(0)  # so that the starter has no child to wait for
    gc.disable()  # until it is up: importing makes nothing to collect
    import logging
    from pathlib import Path

    from gossip.cli import root
    from gossip.protocol.errors import Refusal

    home = Path(sys.argv[1])
    try:
        root.serve(home, _ready, bytes.fromhex(sys.stdin.read()))
    except Exception as error:
        if not isinstance(error, Refusal | OSError):
            logging.exception("the supervisor failed")
        print(root.explain(error, home))


if __name__ == "__main__":
    try:
        main()
    except ImportError as error:
        print(f"the supervisor cannot start ({error}); reinstall gossip")
