from gossip.cli.output import events

TASK = {"kind": "task", "id": "1", "task": "2", "verb": "send", "text": "Port it", "gossip": "g"}
TASK |= {"from": "alice", "fingerprint": "0" * 32, "to": "bob"}


def test_a_git_runs_task_asks_for_the_patch_and_hides_what_is_for_headless_workers():
    shown = events.render(TASK | {"data": {"git": {"commit": "abc"}, "note_length": 9}})
    assert "`gossip task checkout 2`" in shown
    assert "note_length" not in shown


def test_other_data_is_shown():
    shown = events.render(TASK | {"data": {"git": True}})
    assert '| {"git": true}' in shown
    assert "--attach" not in shown
