import json
import re
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from gossip.cli import main, parser
from gossip.cli.mcp.arguments import accepted, command_named
from gossip.cli.mcp.tools import TOOLS
from gossip.cli.parser import AS_MEMBER
from tests.support import skills
from tests.support.git_runs import repository
from tests.support.inline import InlineAgents
from tests.support.processes import PATIENCE
from tests.support.skills import AWKWARD, SHIPPED, SKILLS

TOOL_CALL = re.compile(r"(\w+)\{(.*)\}")
[TOPIC] = skills.blocks(SHIPPED["gossip-topic"])  # it reaches out, so it runs in a namespace
RECIPES = sorted(
    {block for skill in SKILLS.values() for block in skills.blocks(skill) if "<<" in block}
    - {TOPIC}
)


def test_sizes():
    sizes = {name: len(skill.encode()) for name, skill in SHIPPED.items()}
    assert sum(sizes.values()) <= 40_000
    assert sizes.pop("gossip-orchestrate") <= 4000
    assert max(sizes.values()) <= 3000


@pytest.mark.parametrize("name", SKILLS)
def test_every_command_flag_tool_and_skill_that_it_names_exists(name):
    skill = SKILLS[name]
    # A colon or a hash sign would end the description early in YAML.
    assert re.match(rf"---\nname: {name}\ndescription: [^:#\n]+\n---\n", skill)
    flags = {arg.name for arg in AS_MEMBER}
    for line in skills.commands(skill):
        command, rest = main.find(shlex.split(line.replace("KIND", "plan")))
        parser.parse(command, rest)
        flags |= {arg.name for arg in command.args}
    spans = skills.spans(skill)
    assert {span.split()[0].split("=")[0] for span in spans if span.startswith("--")} <= flags
    assert set(re.findall(r"(?<!\S)/(gossip-[a-z]+)", skill)) <= SHIPPED.keys()
    calls = [call.groups() for span in spans if (call := TOOL_CALL.fullmatch(span))]
    assert calls, "there is no route for a sandboxed agent"
    for tool_name, inside in calls:
        [tool] = [tool for tool in TOOLS if tool.name == tool_name]
        given = re.findall(r"(\w+)(?::([\w ]+))?", inside.replace("options:", ""))
        action = dict(given).get("action", tool.default_action)
        keys = {key for key, _ in given} - {"action"}
        assert keys <= accepted(tool, command_named(tool.actions[action])).keys()


@pytest.fixture(scope="module")
def pair():
    with closing(InlineAgents()) as agents:
        yield agents.gossip("alice", "bob", together=True)


def task_awaiting(verb, alice, bob):
    """A task on which this is Alice's next move."""
    initiator, worker = (bob, alice) if verb == "result" else (alice, bob)
    id = initiator.call("task.send", peer=worker.name, content={"text": "brief"})["task"]
    while id not in [event["task"] for event in worker.mail()]:
        pass
    if verb == "revise":
        bob.call("task.act", id=id, verb="result", content={"text": "first try"})
        alice.call("task.show", id=id, wait=PATIENCE)
    return id


def run(shell, agent, script):
    done = subprocess.run(
        [*agent.prefix, shell, "-c", script],
        env=agent.env,
        cwd=agent.cwd,
        capture_output=True,
        timeout=PATIENCE,
    )
    assert done.returncode in (0, 3), done.stderr
    assert not (agent.cwd / "ran").exists()
    return done.stdout.decode()


@pytest.mark.system
def test_the_example_plan_and_the_verdict_recipe(team):
    alice, _ = team("alice", "bob")
    skill = SHIPPED["gossip-orchestrate"]
    plan = json.loads(re.search("```json(.*?)```", skill, re.DOTALL)[1])
    alice.cwd = repository(alice.cwd / "project", {"test_it.py": "def test_it(): pass\n"})
    (alice.cwd / "PLAN").write_text(json.dumps(plan))
    start, verdicts = skills.blocks(skill)
    worker = alice.start("work", "--as", "bob", "--allow", "alice", "--exec", "tee -a notes")
    worker.line()
    id = re.search(r"run (\w+) is not finished", run("sh", alice, start))[1]
    resume = verdicts.replace("RUN", id)
    quoted = AWKWARD.replace("'", "'\\''")
    revise = resume.replace("--approve ID", "").replace("ID", "store")
    assert "$(touch ran) $HOME" in run("sh", alice, revise.replace("what to change", quoted))
    approve = resume.replace("--revise ID 'what to change'", "").replace("ID", "store")
    assert "is done: 2 subtasks" in run("sh", alice, approve)


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda recipe: recipe.split(" -")[0])
@pytest.mark.parametrize(
    "shell", ["sh", *(pytest.param(name, marks=pytest.mark.system) for name in ("bash", "zsh"))]
)
def test_each_recipe_delivers_the_same_bytes(pair, shell, recipe):
    alice, bob = pair
    head, body = recipe.split("\n", 1)
    text = f"{AWKWARD}\n{shell} {RECIPES.index(recipe)}"
    head = head.replace("PEER", "bob").replace("KIND", "decision")
    head = head.replace("--wait 100", "--workers bob --wait 0")
    if " ID " in head:
        head = head.replace(" ID ", f" {task_awaiting(head.split()[2], alice, bob)} ")
    if body.startswith("HASH"):
        hash = alice.call("status")["gossips"][0]["hash"]
        assert "joined test" in run(shell, alice, f"{head}\n{body.replace('HASH', f'`{hash}`')}")
    elif body.startswith("INVITE"):
        invite = bob.json("contact", "invite")["invite"]
        script = f"{head} --as {shell}\n{body.replace('INVITE', f'`{invite}`')}"
        assert "is your contact" in run(shell, alice, script)
        bob.run("contact", "remove", shell)
    elif " insight " in head:
        run(shell, alice, f"{head} --share\n{body.replace('TEXT', text)}")
        lessons = [found["text"] for found in bob.json("insight", "list")["insights"]]
        assert text.replace("\r\n", "\n").strip() in lessons
    elif " merge " in head:
        quoted = json.dumps(text, ensure_ascii=False)
        body = body.replace("JSON", '{"note": "TEXT"}').replace('"TEXT"', quoted)
        run(shell, alice, f"{head}\n{body}")
        assert json.dumps(text) in json.dumps(bob.json("state", "get")["document"])
    else:
        run(shell, alice, f"{head}\n{body.replace('TEXT', text)}")
        while not (got := [event["text"] for event in bob.mail() if text in event["text"]]):
            pass
        is_wrapped = head.split()[1] == "review"  # in a brief of gossip's own
        assert is_wrapped or got == [text + "\n"]


@pytest.mark.system
def test_the_topic_recipe_gives_one_gossip_from_either_shell(network, agents):
    alice = agents("alice", prefix=network.host().prefix)
    recipe = TOPIC.replace("STRING", AWKWARD).replace(" - ", " - --json --as NAME ", 1)
    with ThreadPoolExecutor() as pool:  # whoever comes first waits for company
        runs = [pool.submit(run, sh, alice, recipe.replace("NAME", sh)) for sh in ("bash", "zsh")]
        exact = alice.json("topic", "-", stdin=AWKWARD)["hash"]
    assert [json.loads(each.result())["hash"] for each in runs] == [exact, exact]
