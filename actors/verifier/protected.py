"""A commit as it would be with the tests as the user had them. Every method blocks."""

import io
import json
import posixpath
from collections.abc import Collection, Container, Iterable, Mapping
from contextlib import suppress
from functools import cached_property

from attrs import frozen

from gossip.actors.workspaces.repository import ABSENT, GITLINK, Entry, Repository
from gossip.protocol.work import commands, inline_tests, protection
from gossip.protocol.work.inline_tests import InlineTest
from gossip.protocol.work.protection import Globs, Kind

_LONGEST_SCRIPT = 100_000
_AS_IS = "surrogateescape"  # a source in any encoding is written back byte for byte


@frozen
class Edit:
    """What workers did to one path since the owner last accepted it."""

    before: Entry  # as the user had it
    first: Entry  # as the first of them left it
    last: Entry

    @property
    def is_new(self) -> bool:
        return self.before.mode == ABSENT


@frozen
class Restored:
    commit: str
    paths: tuple[str, ...]  # those that differ from the workers'


def edits_of(
    repository: Repository, commits: Iterable[tuple[str, Container[str] | None]]
) -> dict[str, Edit]:
    """The commits come oldest first, each with the paths accepted in it, or None for all."""
    edits: dict[str, Edit] = {}
    for commit, accepted in commits:
        for path, change in repository.differences(f"{commit}^", commit).items():
            if accepted is None or path in accepted:
                edits.pop(path, None)
            elif earlier := edits.get(path):
                edits[path] = Edit(earlier.before, earlier.first, change.new)
            else:
                edits[path] = Edit(change.old, change.new, change.new)
    return {path: edit for path, edit in edits.items() if edit.before != edit.last}


def added_lines(repository: Repository, old: str, new: str, *paths: str) -> str:
    return "\n".join(
        line[1:] for line in _changed_lines(repository, old, new, *paths) if line[0] == "+"
    )


def _changed_lines(repository: Repository, old: str, new: str, *paths: str) -> list[str]:
    options = "--text", "--no-ext-diff", "--no-textconv", "--no-color", "-U0"
    literal = ["--", *(f":(top,literal){path}" for path in paths)] * bool(paths)
    hunks = repository.git("diff", *options, old, new, *literal).decode(errors="replace")
    lines = hunks.partition("\n@@")[2].split("\n")
    return [line.rstrip("\r") for line in lines if line.startswith(("+", "-"))]


class Protection:
    """What one check depends on in a commit, apart from the code that it checks."""

    def __init__(
        self, repository: Repository, base: str, folder: str, extra: Iterable[str], command: str
    ) -> None:
        self._repository, self._base, self._folder = repository, base, folder
        self._extra = Globs(extra)
        self._command = commands.expanded(command, self._package_scripts)
        self._script_globs = commands.scripts(self._command)
        self._scripts = Globs(self._script_globs)

    @cached_property
    def uses_base(self) -> bool:
        """Whether the check is about one change, and not about a tree."""
        return "GOSSIP_BASE" in self._text

    def uses_subtask(self) -> bool:
        """Whether a script of the check's may test something else for each subtask."""
        return any(b"GOSSIP_SUBTASK" in self._read(self._files[p]) for p in self._script_paths) or (
            "GOSSIP_SUBTASK" in self._command
        )

    def protected(self, paths: Iterable[str]) -> list[str]:
        return [path for path in paths if self._kind(path)]

    def restore(self, commit: str, edits: Mapping[str, Edit]) -> Restored | None:
        """None if the commit's protected part is all the user's, or is what the check asks for."""
        within = self._with_old_inline_tests(edits)
        edits = {path: edits[path] for path in self.protected(edits)}
        needed = {path for path, edit in edits.items() if self._is_needed(path, edit)}
        if any(self._kind(path) is Kind.TEST for path in needed):  # and they need their helpers
            new = (path for path, edit in edits.items() if edit.is_new)
            needed.update(path for path in new if self._kind(path) is Kind.SUPPORT)
        wanted = {path: self._wanted(path, edit, path in needed) for path, edit in edits.items()}
        undone = within | {path: it for path, it in wanted.items() if it != edits[path].last}
        if not undone:
            return None
        tree = self._repository.edited(commit, undone)
        return Restored(self._repository.commit(tree, f"{commit}^"), tuple(sorted(undone)))

    def lost_inline_tests(self, edits: Mapping[str, Edit]) -> list[str]:
        """Deleted sources whose tests went with them. Nothing would run those if they came back."""
        deleted = [path for path, edit in edits.items() if edit.last.mode == ABSENT]
        if not (had := self._inline_tests({path: edits[path].before for path in deleted})):
            return []
        have = self._inline_tests({path: edit.last for path, edit in edits.items()})
        kept = {test.essence for tests in have.values() for test in tests}
        return [path for path, tests in had.items() if {test.essence for test in tests} - kept]

    def _inline_tests(self, entries: Mapping[str, Entry]) -> dict[str, list[InlineTest]]:
        sources = {path: it for path, it in entries.items() if self._is_source(path, it)}
        texts = self._texts(sources.values())
        found = {path: inline_tests.find(path, texts[it]) for path, it in sources.items()}
        return {path: tests for path, tests in found.items() if tests}

    def _with_old_inline_tests(self, edits: Mapping[str, Edit]) -> dict[str, Entry]:
        """Each source whose own tests were changed, with its new code and its old tests."""
        had = self._inline_tests({path: edit.before for path, edit in edits.items()})
        sources = {p: edits[p].last for p in had if edits[p].last.mode not in (ABSENT, GITLINK)}
        texts, asked_for, found = self._texts(sources.values()), commands.names(self._text), {}
        for path, entry in sources.items():
            mixed = inline_tests.restored(path, had[path], texts[entry], asked_for)
            if mixed != texts[entry]:
                found[path] = self._stored(edits[path].before, mixed.encode(errors=_AS_IS))
        return found

    def _is_source(self, path: str, entry: Entry) -> bool:
        return entry.mode.startswith("100") and inline_tests.may_hold(path) and not self._kind(path)

    def _kind(self, path: str) -> Kind | None:
        is_named = path in self._extra or path in self._scripts
        return protection.kind_of(path) or (Kind.SETTINGS if is_named else None)

    def _wanted(self, path: str, edit: Edit, is_needed: bool) -> Entry:
        if is_needed:
            return edit.first if edit.is_new else edit.last
        if not protection.is_manifest(path) or {edit.before.mode, edit.last.mode} != {"100644"}:
            return edit.before
        old, new = self._read(edit.before), self._read(edit.last)
        return self._stored(edit.before, protection.with_old_settings(path, old, new))

    def _stored(self, like: Entry, data: bytes) -> Entry:
        stored = self._repository.git("hash-object", "-w", "--no-filters", "--stdin", stdin=data)
        return Entry(like.mode, stored.decode().strip())

    def _is_needed(self, path: str, edit: Edit) -> bool:
        """Whether the check cannot pass without this, since it asks for a test that is new."""
        kind = self._kind(path)
        if not edit.is_new:
            return kind is Kind.TEST and self._only_adds_a_selected_test(edit)
        if kind is Kind.SETTINGS:
            is_its_only_script = (
                path in self._scripts and not protection.kind_of(path) and not self._script_paths
            )
            names = {posixpath.basename(word) for word in commands.words(self._command)}
            return is_its_only_script or (
                "." in (name := posixpath.basename(path)) and name in names
            )
        if self.uses_base or not self._tests or path in self._new_names:
            return True
        return kind is Kind.TEST and self._has_selected(
            self._read(edit.first).decode(errors="replace")
        )

    def _only_adds_a_selected_test(self, edit: Edit) -> bool:
        if not self._new_selectors or edit.last.mode in (ABSENT, GITLINK):
            return False
        lines = _changed_lines(self._repository, edit.before.id, edit.last.id)
        added = "\n".join(lines)
        is_addition = all(line[0] == "+" for line in lines)
        return is_addition and self._has_selected(added) and not protection.may_switch_off(added)

    def _has_selected(self, source: str) -> bool:
        return any(name in source for name in self._new_selectors)

    @cached_property
    def _files(self) -> dict[str, Entry]:
        return self._repository.entries(self._base, "--full-tree")

    @cached_property
    def _tests(self) -> list[str]:
        """Those that the user has in the folder where checks run."""
        within = (path for path in self._files if path.startswith(self._folder))
        return [path for path in within if protection.kind_of(path) is Kind.TEST]

    @cached_property
    def _script_paths(self) -> list[str]:
        return [path for path in self._files if path in self._scripts] if self._script_globs else []

    @cached_property
    def _text(self) -> str:
        """The command, and the shell scripts and makefiles that it runs."""
        paths = (path for path in self._script_paths if not protection.is_code(path))
        scripts = (self._read(self._files[path])[:_LONGEST_SCRIPT] for path in paths)
        return "\n".join([self._command, *(each.decode(errors="replace") for each in scripts)])

    @cached_property
    def _new_names(self) -> Globs:
        """The files, folders and modules that the check names, and the user does not have."""
        names = commands.paths(self._text)
        return Globs(
            name for name in names if not any(map(Globs([name]).__contains__, self._tests))
        )

    @cached_property
    def _new_selectors(self) -> list[str]:
        """The tests that the check picks by name, and the user does not have."""

        def is_new(name: str) -> bool:
            words = "grep", "-lzF", "-e", name, self._base, "--"
            found = self._repository.git(*words, allowed=[1]).decode(errors="replace").split("\0")
            paths = [
                *(each.partition(":")[2] for each in found),
                *(p for p in self._tests if name in p),
            ]
            return not set(paths).intersection(self._tests)

        return [name for name in commands.selectors(self._text) if is_new(name)]

    def _package_scripts(self) -> dict[str, str]:
        manifest = self._repository.resolve(
            f"{self._base}:{posixpath.join(self._folder, 'package.json')}"
        )
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            if manifest:
                scripts = json.loads(self._read(Entry("", manifest)))["scripts"]
                return {name: str(line) for name, line in scripts.items()}
        return {}

    def _texts(self, entries: Collection[Entry]) -> dict[Entry, str]:
        """All in one call, since a change may have thousands of files."""
        asked = "".join(f"{entry.id}\n" for entry in entries).encode()
        said = io.BytesIO(
            self._repository.git("cat-file", "--batch", stdin=asked) if asked else b""
        )
        return {
            entry: said.read(int(said.readline().split()[2]) + 1)[:-1].decode(errors=_AS_IS)
            for entry in entries
        }

    def _read(self, entry: Entry) -> bytes:
        is_file = entry.mode not in (ABSENT, GITLINK)
        return self._repository.git("cat-file", "blob", entry.id) if is_file else b""
