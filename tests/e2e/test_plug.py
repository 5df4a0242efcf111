import json

import pytest

from gossip.cli.harnesses import NAMES


@pytest.fixture
def user(agents):
    user = agents("user")
    user.env["PATH"] = ""  # so that no harness of this machine's is detected
    return user


def files(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_all_eight_plug_once_and_unplug_without_a_trace(user, agents):
    home, everyone = agents.folder, ",".join(NAMES)
    (home / "dotfiles").mkdir()
    (home / ".claude/skills/gossip-mine").mkdir(parents=True)
    (home / ".claude/skills/gossip-mine/SKILL.md").write_text("mine")
    (target := home / "dotfiles/claude.json").write_text('{\n  // mine\n  "model": "opus"\n}\n')
    target.chmod(0o640)
    (link := home / ".claude/settings.json").symlink_to(target)
    before = files(home)

    assert "would be created" in user.run("plug", "--agent", everyone, "--dry-run")
    assert files(home) == before
    said = user.run("plug", "--agent", everyone)
    assert "trust gossip's hooks" in said
    assert "Joining, attaching files and starting workers still ask" in said
    assert "mail wakes Claude Code, Codex, pi, opencode, within" in said
    assert "mail cannot wake Gemini CLI, Cursor, Copilot CLI, Antigravity" in said
    plugged = files(home)
    assert (link.is_symlink(), target.stat().st_mode & 0o777) == (True, 0o640)
    assert b"hook claude stop" in target.read_bytes()
    assert b"mcp__gossip__join" not in target.read_bytes()
    assert json.loads(plugged[".cursor/hooks.json"])["version"] == 1

    again = user.json("plug")
    assert [agent["agent"] for agent in again["agents"]] == list(NAMES)
    assert {f["action"] for agent in again["agents"] for f in agent["files"]} == {"unchanged"}
    assert files(home) == plugged

    user.run("unplug", "--agent", "codex")
    assert not (home / ".codex/hooks.json").exists()
    assert (home / ".agents/skills/gossip-msg/SKILL.md").exists()
    user.run("unplug")
    assert files(home) == before
    assert not user.home.exists()


def test_gemini_is_plugged_in_where_its_variable_puts_its_home(user, agents):
    user.env["GEMINI_CLI_HOME"] = str(agents.folder / "moved")
    assert "mail wakes" not in user.run("plug", "--agent", "gemini")
    written = files(agents.folder)
    assert all(path.startswith("moved/") for path in written)
    assert {"moved/.gemini/settings.json", "moved/.agents/skills/gossip-msg/SKILL.md"} < set(
        written
    )


def test_a_file_that_is_not_understood_or_not_ours_is_left_alone(user, agents):
    home = agents.folder
    theirs = {".gemini/settings.json": b'{"theme": ', ".pi/agent/extensions/gossip.js": b"// mine"}
    for path, content in theirs.items():
        (home / path).parent.mkdir(parents=True)
        (home / path).write_bytes(content)
    said = user.start("plug")
    lines = "".join(said.rest())
    assert said.process.returncode == 1
    assert "settings.json alone: Expecting value: line 1" in lines
    assert "gossip.js alone: gossip did not write it" in lines
    assert (home / ".pi/agent/mcp.json").exists()
    user.start("unplug").rest()
    assert files(home) == theirs


def test_path_takes_the_skills_alone(user, agents):
    assert "no harness was found" in user.refused("plug")
    assert "choose from claude" in user.run("plug", "--agent", "emacs", status=2)
    assert " mcp" in user.run("plug", "--path", "skills")
    assert all(path.startswith("skills/gossip-") for path in files(agents.folder))
    assert files(agents.folder)["skills/gossip-msg/SKILL.md"].startswith(b"---\n")
    user.run("unplug", "--path", "skills")
    assert not files(agents.folder)


def test_what_the_user_wrote_tightened_or_edited_is_kept_unless_forced(user, agents):
    home, both = agents.folder, ("--agent", "claude,codex")
    (home / ".claude").mkdir()
    settings, config = home / ".claude/settings.json", home / ".codex/config.toml"
    settings.write_text('{"permissions": {"allow": ["Bash(gossip inbox *)"]}}')
    server = '{"mcpServers": {"gossip": {"command": "gossip", "args": ["mcp", "--as", "bot"]}}}'
    (home / ".claude.json").write_text(server)
    before = files(home)
    assert "kept what is yours" in user.run("plug", *both)
    assert (home / ".claude.json").read_text() == server

    config.write_text(config.read_text().replace('"approve"', '"prompt"', 1))
    value = json.loads(settings.read_text())
    value["permissions"]["allow"].remove("Bash(gossip task send *)")
    settings.write_text(json.dumps(value))
    skill = home / ".claude/skills/gossip-task/SKILL.md"
    skill.write_text(skill.read_text() + "My own rule.\n")
    tightened = files(home)
    user.run("plug", *both)
    assert files(home) == tightened

    user.run("unplug", *both)
    edited = {str(skill.relative_to(home)): skill.read_bytes()}
    assert json.loads(settings.read_text()) == json.loads(before[".claude/settings.json"])
    assert files(home).keys() == (before | edited).keys()
    user.run("plug", "--force", *both)
    assert "My own rule" not in skill.read_text()
    assert "bot" not in (home / ".claude.json").read_text()
