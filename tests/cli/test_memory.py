"""Insights in a memory file of the user's."""

from types import SimpleNamespace

from gossip.cli.knowledge import memory


def test_a_lapsed_insight_leaves_what_the_user_wrote_in_it(tmp_path, monkeypatch):
    monkeypatch.setattr(memory.render, "signer", lambda _: "alice")
    path = tmp_path / "MEMORY.md"
    listed = {"now": 0, "paths": [str(path)]}
    client = SimpleNamespace(call=lambda _: listed)
    insight = {"id": "a", "topic": "ci", "text": "one\ntwo", "task": "", "issued": 0, "lapses": 9}
    path.write_text("Before.\n")
    memory.adopt(client, str(path), insight)
    path.write_text(path.read_text().replace("> two\n", "> two, I think\nMy note.\n"))
    listed["now"] = 10
    memory.prune(client, str)
    assert path.read_text() == "Before.\n\n> two, I think\nMy note.\n"
