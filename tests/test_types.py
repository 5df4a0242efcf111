"""mypy refuses what the supervisor or an actor would refuse, or never answer."""

import re
import subprocess
import sys

import pytest

PROGRAM = """
from gossip import connect
from gossip.actors.client.blocking import Client
from gossip.actors.control.calls import Call
from gossip.actors.control.handlers import handles
from gossip.actors.logs.topic import InStep, Topic
from gossip.actors.network.mesh import Online
from gossip.actors.scopes.scopes import Node
from gossip.protocol.control.answers.tasks import TaskList, TaskView
from gossip.protocol.control.operations.tasks import ListTasks, ShowTask

def call(client: Client) -> None:
    client.call(ShowTask(id="a"))["state"].upper()
    client.call(ShowTask(id=1))  # arg-type
    client.call(ShowTask(task="a"))  # call-arg
    client.call(ShowTask(id="a"))["status"]  # typeddict-item
    connect().task("bob", "brief")["reslut"]  # typeddict-item

async def ask(node: Node) -> None:
    await node.address(Topic).ask(InStep())
    await node.address(Topic).ask(Online())  # arg-type
    node.address(Topic).nudge("hello")  # arg-type

@handles(ShowTask)  # arg-type
async def wrong_answer(call: Call, request: ShowTask) -> TaskList: raise NotImplementedError

@handles(ShowTask)  # arg-type
async def wrong_request(call: Call, request: ListTasks) -> TaskView: raise NotImplementedError
"""


@pytest.mark.system
def test_wrong_arguments_keys_and_messages_do_not_type_check(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    command = [sys.executable, "-m", "mypy", "--strict", "program.py"]
    said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    found = {
        (int(at), code) for at, code in re.findall(r":(\d+): error: .*\[([\w-]+)\]$", said, re.M)
    }
    lines = enumerate(PROGRAM.split("\n"), 1)
    assert found == {(at, line.rpartition("# ")[2]) for at, line in lines if "# " in line}, said
