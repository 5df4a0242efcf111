"""Agents for tests that leave their supervisor running, and so can share one."""

import io
import os
import sys
from contextlib import chdir, closing, redirect_stderr, redirect_stdout
from unittest.mock import patch

import pytest

from gossip.cli import launcher, main
from gossip.cli.command import Usage
from gossip.protocol.errors import Refusal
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


@pytest.fixture(scope="session")
def shared_home():
    with closing(Agents()) as agents:
        home = agents("").home
        launcher.start(str(home)).close()
        yield home


@pytest.fixture
def team(shared_home):
    """Makes agents in a new gossip, with a new folder as `cwd`."""
    agents, made = InlineAgents(), []

    def gossip(*names):
        made.extend(Inline(agents, name, shared_home) for name in names)
        hash = made[0].json("create", "test")["hash"]
        for agent in made[1:]:
            agent.run("join", hash)
        return made

    with closing(agents):
        yield gossip
    for agent in made:
        agent.call("leave")
