"""A detached supervisor. Stdout is its starter's pipe: it gets an empty line, or a complaint."""

import gc
import os
import sys
from contextlib import suppress
lazy import logging
lazy from pathlib import Path

lazy from gossip.cli.host import supervisor
lazy from gossip.protocol.errors import Refusal


def _report(complaint: str = "") -> None:
    with suppress(BrokenPipeError):  # that the starter was interrupted is no reason to stop
        os.write(1, os.fsencode(f"{complaint}\n"))
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


def main() -> None:
    gc.disable()  # until it is up: importing makes nothing to collect
    home = Path(sys.argv[1])
    try:
        supervisor.serve(home, _report, bytes.fromhex(sys.stdin.read()))
    except ImportError as error:
        _report(f"the supervisor cannot start ({error}); reinstall gossip")
    except Exception as error:
        if not isinstance(error, Refusal | OSError):
            logging.exception("the supervisor failed")
        _report(supervisor.explain(error, home))
    else:
        _report()


if __name__ == "__main__":
    main()
