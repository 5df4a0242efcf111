import json
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gossip.cli.harnesses.install.jsonc import Jsonc
from gossip.cli.harnesses.install.ledger import Ledger
from gossip.cli.harnesses.install.settings import SettingsFile

COMMENTED = """{
\t// mine
\t"theme": "café", /* "hooks": { */
\t"url": "http://x//y", // not a comment above
\t"hooks": {
\t\t"Stop": [
\t\t\t{"hooks": [{"type": "command", "command": "say done"}]}, // loud
\t\t],
\t},
\t"mcpServers": {"other": {"command": "x"}} // the last
}
"""
TOML = """# mine
model = "o9"  # best

[mcp_servers.other]
command = "x"

# trusted
[projects."/a b"]
trust_level = "trusted"
"""
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=8,
)


def ours(path="settings.json", gossip="/opt/my tools/gossip", **ledger):
    file = SettingsFile(path, [gossip], "claude", {}, Ledger(**ledger))
    file.server("mcp_servers" if path.endswith(".toml") else "mcpServers", tools={"a": {"b": "c"}})
    if path.endswith(".json"):
        file.hook(("hooks", "Stop"), "stop", timeout=10)
        file.hook(("hooks", "Stop"), "wait", timeout=99)
        file.items(("permissions", "allow"), ["one", "two"])
    return file


def as_saved(text):
    crlf = text.replace("\n", "\r\n")
    return [text, crlf, "\ufeff" + text, "\ufeff" + crlf, text + "\n\n"]


@pytest.mark.parametrize("text", [*as_saved(COMMENTED), COMMENTED.rstrip()])
def test_commented_json_gains_our_entries_and_comes_back_byte_for_byte(text):
    plugged = ours().plugged(text)
    value = Jsonc(plugged.removeprefix("\ufeff")).value
    assert [group["hooks"][0]["command"] for group in value["hooks"]["Stop"]] == [
        "say done",
        "'/opt/my tools/gossip' hook claude stop",
        "'/opt/my tools/gossip' hook claude wait",
    ]
    assert list(value["mcpServers"]) == ["other", "gossip"]
    assert plugged.count("\r\n") in (0, plugged.count("\n"))
    assert ours().plugged(plugged) == plugged
    assert ours().unplugged(plugged) == text


@pytest.mark.parametrize("text", as_saved(TOML))
def test_so_does_toml(text):
    file = ours("config.toml")
    plugged = file.plugged(text)
    servers = tomllib.loads(plugged.removeprefix("\ufeff"))["mcp_servers"]
    assert (servers["gossip"]["args"], servers["other"]) == (["mcp"], {"command": "x"})
    assert file.plugged(plugged) == plugged
    assert file.unplugged(plugged) == text


def test_what_the_user_wrote_below_our_table_stays():
    file, below = ours("config.toml"), "\n# later\n[tui]\nanimations = false\n"
    assert file.unplugged(file.plugged(TOML) + below) == TOML + below


@pytest.mark.parametrize(
    "text", ['mcp_servers = { other = { command = "x" } }\n', 'mcp_servers.other.command = "x"\n']
)
def test_toml_in_its_rarer_forms(text):
    file = ours("config.toml")
    plugged = file.plugged(text)
    assert set(tomllib.loads(plugged)["mcp_servers"]) == {"other", "gossip"}
    assert tomllib.loads(file.unplugged(plugged)) == tomllib.loads(text)


@given(st.dictionaries(st.text(max_size=3), values, min_size=1), st.sampled_from([None, 1, 4]))
def test_any_object_survives(value, indent):
    text = json.dumps(value, indent=indent)
    plugged = ours().plugged(text)
    assert json.loads(plugged).items() >= value.items()
    assert ours().unplugged(plugged) == text


def test_a_move_updates_our_entries_in_place_and_keeps_what_the_user_added():
    value = json.loads((first := ours()).plugged(None))
    value["hooks"]["Stop"][0]["hooks"].append({"command": "mine"})
    value["mcpServers"]["gossip"]["env"] = {"GOSSIP_HOME": "/h"}
    moved = ours(gossip="/bin/gossip", before=first.ledger.after).plugged(json.dumps(value))
    assert moved == json.dumps(value).replace("'/opt/my tools/gossip'", "/bin/gossip").replace(
        "/opt/my tools", "/bin"
    )
    left = json.loads(ours(before=first.ledger.after).unplugged(moved))
    assert left == {"hooks": {"Stop": [{"hooks": [{"command": "mine"}]}]}}


def test_removal_never_comments_out_what_follows():
    text = '{"a": 1, // mine\n"mcpServers": {"gossip": {}}, "b": 2}'
    assert Jsonc(ours(force=True).unplugged(text)).value == {"a": 1, "b": 2}


@pytest.mark.parametrize(
    "text",
    [
        "{",
        "[]",
        '{"a": 1} x',
        '{"a": 1, "a": 2}',
        '{"hooks": []}',
        '{"hooks": {"Stop": 1}}',
        "{1: 2}",
    ],
)
def test_what_is_not_understood_is_refused(text):
    with pytest.raises(ValueError, match=r"\w"):
        ours().plugged(text)


@pytest.mark.parametrize("text", ["\n" * 60 + '{"a": 1}', '/* x */ {"a": 1} /* y */'])
def test_what_surrounds_the_object_does_not_hide_it(text):
    assert Jsonc(text).value == {"a": 1}


def test_a_value_whose_lines_look_like_headers_goes_with_our_table():
    text = 'a = 1\n[mcp_servers.gossip]\nargs = [\n["x"],\n]\n'
    assert tomllib.loads(ours("config.toml", force=True).unplugged(text)) == {"a": 1}


@pytest.mark.parametrize(("timeout", "kind"), [(10, "mcp_tool"), (77, "command")])
def test_a_hook_that_ran_a_command_becomes_a_call_unless_the_user_has_changed_it(timeout, kind):
    def calling():
        file = ours()
        file.mcp_hook(("hooks", "PostToolUse"), "tool", ["cwd"], "", timeout=10)
        return file

    old = {"type": "command", "command": "/bin/gossip hook claude tool", "timeout": timeout}
    text = calling().plugged(json.dumps({"hooks": {"PostToolUse": [{"hooks": [old]}]}}))
    [group] = json.loads(text)["hooks"]["PostToolUse"]
    [hook] = group["hooks"]
    assert (hook["type"], "command" in hook) == (kind, kind == "command")
    assert calling().plugged(text) == text
    assert calling().unplugged(text) is None
