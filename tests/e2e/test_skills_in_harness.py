import pytest

from tests.support import skills
from tests.support.harness_model import shell
from tests.support.skills import AWKWARD, SHIPPED


@pytest.mark.system
def test_claude_code_loads_a_skill_and_runs_its_recipe_without_asking(rig):
    alice, bob = rig.agent("alice"), rig.agent("bob")
    bob.run("join", alice.json("create")["hash"])
    rig.run("gossip", "plug", "--agent", "claude")
    [recipe] = skills.blocks(SHIPPED["gossip-msg"])
    text = AWKWARD.replace("{", "")  # it asks about any command with a quote after a brace
    rig.env["GOSSIP_AS"] = "alice"  # it asks about `--as`
    command = recipe.replace("PEER", "bob").replace("TEXT", text)
    rig.model.script = lambda request: shell(command) if recipe in request.said else request.result
    assert "stored" in rig.headless("claude", "/gossip-msg hello")
    assert [event["text"] for event in bob.mail()] == [text + "\n"]
