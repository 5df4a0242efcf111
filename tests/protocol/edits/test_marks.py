import random
import subprocess

from gossip.protocol.edits import marks

BASE = [f"line {number}\n" for number in range(12)]


def changed(chance):
    start = chance.randrange(len(BASE) + 1)
    end = start + chance.randrange(3)
    new = [f"new {chance.randrange(2)}\n"] * chance.randrange(start == end, 3)
    return "".join([*BASE[:start], *new, *BASE[end:]]).encode()


def test_marks_foretell_what_git_makes_of_a_merge(tmp_path):
    chance, base, outcomes = random.Random(1), "".join(BASE).encode(), set()
    for _ in range(60):
        texts = {"one": changed(chance), "base": base, "other": changed(chance)}
        for name, text in texts.items():
            (tmp_path / name).write_bytes(text)
        conflicts = subprocess.run(["git", "merge-file", *texts], cwd=tmp_path).returncode > 0
        assert marks.conflict(*(marks.of(base, texts[n]) for n in ("one", "other"))) == conflicts
        outcomes.add(conflicts)
    assert outcomes == {True, False}


def test_a_deletion_or_a_binary_change_conflicts_with_any_other():
    text, deleted, binary = (marks.of(b"a\n", now) for now in (b"a\nb\n", None, b"\0"))
    assert marks.conflict(text, deleted) and marks.conflict(text, binary)
    assert not marks.conflict(deleted, deleted)


def test_an_edit_survives_formatting_and_other_edits_but_not_its_removal():
    base, edited = b"a\nb\nc\n", b"a\nx=1\nb\nc\n"
    assert marks.survives(base, edited, b"a\r\n  x = 1\r\nb\r\nz\r\n")
    assert not marks.survives(base, edited, base)
    assert not marks.survives(base, edited, b"z\n")
    assert marks.survives(base, b"a\nc\n", b"a\nc\nz\n")
    assert not marks.survives(base, b"a\nc\n", base + b"z\n")
