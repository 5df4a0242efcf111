"""Agents whose commands run in the test's own process."""

import io
import os
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from unittest.mock import patch

from gossip.cli import main
from gossip.protocol.errors import Refusal, Usage
from tests.support.processes import Agent, Agents


class Inline(Agent):
    """`run` saves the cost of a process, by running the command in this one."""

    def run(self, *args, stdin=b"", status=0):
        given = io.BytesIO(stdin.encode() if isinstance(stdin, str) else stdin)
        output, errors = io.TextIOWrapper(io.BytesIO()), io.StringIO()
        with (
            chdir(self.cwd),
            patch.dict(os.environ, self.env, clear=True),
            patch.object(sys, "stdin", io.TextIOWrapper(given)),
            redirect_stdout(output),
            redirect_stderr(errors),
        ):
            try:
                ended = main.run([str(arg) for arg in args])
            except (Refusal, Usage) as error:
                print(error, file=errors)
                ended = 2 if isinstance(error, Usage) else 1
        said = output.detach().getvalue().decode()
        assert ended == status, (ended, said, errors.getvalue())
        return errors.getvalue() if status in (1, 2) else said


class InlineAgents(Agents):
    agent = Inline
