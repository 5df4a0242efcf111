"""Tests that live in a source file, and that file's new code with its old tests.

They are Python's doctests and test functions, Rust's test items and documentation tests, Vitest's
in-source blocks, and the test blocks of Zig and D. A test that was changed gets its old text back
where it stands. One that has gone is added at the end of the file, where its runner finds it too.
"""

import ast
import re
import warnings
from bisect import bisect
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import accumulate
from operator import attrgetter, itemgetter

from attrs import frozen

from gossip.protocol.work import protection


@frozen
class InlineTest:
    name: str  # where it is, by the things that enclose it
    start: int
    text: str
    essence: str  # what is run: without prose or indentation
    alone: str  # as it must be written at the end of a file; {n} makes its name unique


def may_hold(path: str) -> bool:
    return _finder(path) is not None


def find(path: str, source: str) -> list[InlineTest]:
    finder = _finder(path)
    return [*finder(source)] if finder else []


def restored(path: str, old: Sequence[InlineTest], source: str, asked_for: Collection[str]) -> str:
    """`asked_for` are the words of the check, which may need a test that has been added."""
    present, changed, gone = find(path, source), [], []
    untouched = [(test.name, test.essence) for test in present]
    for test in old:
        if (test.name, test.essence) in untouched:
            del present[at := untouched.index((test.name, test.essence))], untouched[at]
        else:
            changed.append(test)
    replaced: list[tuple[InlineTest, InlineTest]] = []
    for test in changed:
        if new := next((each for each in present if each.name == test.name), None):
            present.remove(new)
            replaced += [(new, test)] * (not _only_adds(test, new, asked_for))
        else:
            gone.append(test)
    for new, test in sorted(replaced, key=lambda pair: -pair[0].start):
        source = source[: new.start] + test.text + source[new.start + len(new.text) :]
    endings = (test.alone.replace("{n}", str(n)) for n, test in enumerate(gone))
    return source + "".join(f"\n{ending}\n" for ending in endings)


def _only_adds(old: InlineTest, new: InlineTest, asked_for: Collection[str]) -> bool:
    """Whether all that is new is a test that the check picks by its name."""
    wanted, added = old.essence.split("\n")[::-1], ""
    for line in new.essence.split("\n"):
        if wanted and wanted[-1] == line:
            wanted.pop()
        else:
            added += f"{line}\n"
    is_picked = any(name in added and name not in old.essence for name in asked_for)
    return not wanted and is_picked and not protection.may_switch_off(added)


def _essence(text: str) -> str:
    return "\n".join(filter(None, map(str.strip, text.split("\n"))))


_EXAMPLE = re.compile(r"^[ \t]*>>> .*(?:\n(?![ \t]*(?:```|\r?$)).*)*", re.MULTILINE)
_DEFINITIONS = ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef
type _Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


def _in_text(source: str) -> Iterator[InlineTest]:
    for found in _EXAMPLE.finditer(source):
        essence = _essence(found[0])
        yield InlineTest(essence.partition("\n")[0], found.start(), found[0], essence, found[0])


def _in_python(source: str) -> Iterator[InlineTest]:
    if not re.search(r">>> |^(async )?def test|^class .*Test", source, re.MULTILINE):
        return
    readable = re.sub("[\ud800-\udfff]", "?", source).replace("\ufeff", "\f", 1)
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(readable)
    except SyntaxError, ValueError, RecursionError, MemoryError:
        return
    lines = re.findall(r"[^\r\n]*(?:\r\n?|\n|$)", readable)
    starts = [0, *accumulate(map(len, lines))]

    def offset(line: int | None, column: int | None) -> int:
        """A node's columns count bytes."""
        index = (line or 1) - 1
        return starts[index] + len(lines[index].encode()[:column].decode())

    end, named = 0, dict(_definitions(module))  # a later definition hides an earlier one
    for name, node in sorted(named.items(), key=lambda pair: getattr(pair[1], "lineno", 0)):
        if isinstance(node, _DEFINITIONS) and not node.col_offset and _is_named_as_test(node):
            start = offset(min(each.lineno for each in (node, *node.decorator_list)), 0)
            text = source[start : offset(node.end_lineno, node.end_col_offset)]
            if re.search(r"\bassert|\braises\b", text):  # `test_link` may be the product's own
                yield InlineTest(name, start, text, _essence(text), text)
                end = start + len(text)
        match node.body:
            case [ast.Expr(ast.Constant(str(words)) as string), *_] if ">>> " in words:
                start = offset(string.lineno, string.col_offset)
                if start < end:  # it is part of a test
                    continue
                text = source[start : offset(string.end_lineno, string.end_col_offset)]
                essence = _essence("\n".join(_EXAMPLE.findall(words)))
                alone = f'globals().setdefault("__test__", {{}})["restored_{{n}}"] = {text}'
                yield InlineTest(name, start, text, essence, alone)


def _is_named_as_test(node: _Definition) -> bool:
    bases = (getattr(base, "attr", getattr(base, "id", "")) for base in getattr(node, "bases", ()))
    return node.name.lower().startswith("test") or any("TestCase" in base for base in bases)


def _definitions(module: ast.Module) -> Iterator[tuple[str, ast.Module | _Definition]]:
    """In the order of the source, each with its whole name."""
    yield "", module
    pending: list[tuple[str, ast.AST]] = [("", module)]
    while pending:
        name, node = pending.pop()
        if isinstance(node, _DEFINITIONS):
            is_setter = any(getattr(d, "attr", "") == "setter" for d in node.decorator_list)
            yield (name := f"{name}.{node.name}" + "=" * is_setter), node
        inner = [each for each in ast.iter_child_nodes(node) if not isinstance(each, ast.expr)]
        pending += ((name, each) for each in reversed(inner))


# Whatever opens also matches if it is never closed, so that no text is searched twice.
_COMMENT = r"//[^\n]*|/\*.*?(?:\*/|\Z)"
_RUST_NOISE = re.compile(
    _COMMENT + r"""|\bb?r(#*)".*?(?:"\1|\Z)|"(?:\\.|[^"\\])*"?|'(?:\\.[^']{0,8}|[^'\\])'""",
    re.DOTALL,
)
_SCRIPT_NOISE = re.compile(
    _COMMENT + r"""|"(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])*'?|`(?:\\.|[^`\\])*`?"""
    r"|(?:(?<=[(,=:] )|(?<=\())/(?:\\.|[^/\\\n])+/?",
    re.DOTALL,
)
_ATTRIBUTE = r"#\[(?:[^\[\]]|\[[^\[\]]*\])*\]\s*"
_RUST_ATTRIBUTES = re.compile(f"(?:{_ATTRIBUTE})+")
_RUST_TEST = re.compile(r"\[(cfg\((all\((.*, *)?)?test\b|(\w+::)*(rs)?test\b)")
_RUST_DOC = re.compile(r"(?:^[ \t]*//[/!].*\n)+", re.MULTILINE)
_FENCED = re.compile(r"```.*?```|~~~.*?~~~", re.DOTALL)
_LONGEST_NAME = 1000


class _Braces:
    """A source in which only code is left, so that its brackets can be matched."""

    def __init__(self, source: str, noise: re.Pattern[str]) -> None:
        self._source = source
        self.code = noise.sub(lambda found: " " * len(found[0]), source)
        self._scopes, outer, since = [(0, "")], [""], 0  # from each offset, the headings round it
        for found in re.finditer("[{};]", self.code):
            if found[0] == "{":
                heading = " ".join(self.code[since : found.start()].split())
                outer.append(f"{outer[-1]} {heading}"[-_LONGEST_NAME:])
            elif found[0] == "}" and len(outer) > 1:
                outer.pop()
            self._scopes.append((since := found.end(), outer[-1]))

    def tests(self, starts: Iterator[re.Match[str]]) -> Iterator[InlineTest]:
        """Each runs to the end of its block or statement. One within another is part of it."""
        end = 0
        for found in starts:
            if (start := found.start()) >= end:
                heading, end = self._item(found.end())
                text = self._source[start:end]
                yield InlineTest(self.place(start, heading), start, text, _essence(text), text)

    def place(self, at: int, heading: str) -> str:
        """With all that encloses it, since a test can be switched off from outside."""
        _, outer = self._scopes[bisect(self._scopes, at, key=itemgetter(0)) - 1]
        return " ".join(f"{outer} {heading}".split())

    def _item(self, start: int) -> tuple[str, int]:
        """The words before its body, and where it ends."""
        depth, body = 0, 0
        for found in re.compile(r"[{}\[\];]").finditer(self.code, start):
            body = body or found.start() * (found[0] in "{;")
            depth += (found[0] in "{[") - (found[0] in "}]")
            if depth <= 0 and found[0] in "};":
                return self._source[start:body], found.end()
        return "", len(self.code)


def _in_rust(source: str) -> Iterator[InlineTest]:
    if not re.search(r"test|```|~~~", source):
        return
    braces = _Braces(source, _RUST_NOISE)
    attributes = _RUST_ATTRIBUTES.finditer(braces.code)
    items = [*braces.tests(found for found in attributes if _RUST_TEST.search(found[0]))]
    yield from items
    for doc in _RUST_DOC.finditer(source):
        last = bisect(items, doc.start(), key=attrgetter("start")) - 1
        is_inside = last >= 0 and doc.start() < items[last].start + len(items[last].text)
        if not is_inside and (examples := _FENCED.findall(doc[0])):
            following = re.compile(r"[^({;<=]*").match(braces.code, doc.end())
            heading = following[0] if following and "//!" not in doc[0] else ""
            name = "/// " + braces.place(doc.start(), heading)
            alone = doc[0].replace("//!", "///") + "mod restored_{n} {}"
            yield InlineTest(name, doc.start(), doc[0], _essence("\n".join(examples)), alone)


def _blocks(opening: re.Pattern[str]) -> Callable[[str], Iterator[InlineTest]]:
    def finder(source: str) -> Iterator[InlineTest]:
        if opening.search(source):
            braces = _Braces(source, _SCRIPT_NOISE)
            yield from braces.tests(opening.finditer(braces.code))

    return finder


_FINDERS = frozendict(
    {
        "py": _in_python,
        "md|rst|txt": _in_text,
        "rs": _in_rust,
        "[cm]?[jt]sx?": _blocks(re.compile(r"\bif *\( *import\.meta\.vitest\b")),
        "zig|d": _blocks(re.compile(r"(?<![.\w])(?:test|unittest)(?=\s+[\w\"]*\s*\{|\s+\")")),
    }
)


def _finder(path: str) -> Callable[[str], Iterator[InlineTest]] | None:
    return next(
        (it for endings, it in _FINDERS.items() if re.search(rf"\.({endings})$", path)), None
    )
