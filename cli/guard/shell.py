"""Reading a shell command as the programs that it would run, each with its folder and words."""

import glob
import os
import re
import shlex
lazy from collections.abc import Iterator

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from gossip.actors.client.checkouts import Checkout

UNKNOWN = "\0"  # stands in a word for whatever only running the command would tell
CHANGED = "\0changed"  # a list of changed files, which git is asked for
REDIRECT, APPEND = ">", ">>"  # a redirection is given as a program of this name

_SHELLS = {"sh", "bash", "dash", "zsh", "ksh"}
# Programs that run another, each with its options that take a value.
_WRAPPERS = frozendict(
    {
        **dict.fromkeys(("command", "builtin", "exec", "nohup", "time", "setsid"), ()),
        "env": ("-u", "-C"),
        "sudo": ("-u", "-g"),
        "nice": ("-n",),
        "timeout": ("-k", "-s"),
        "xargs": ("-I", "-n", "-P", "-d", "-L"),
    }
)
_LISTS_CHANGES = re.compile(r"\bgit\s+(diff|status|ls-files)\b")
_OWN_SCOPE = {"subshell", "command_substitution", "process_substitution"}
_MAX_DEPTH = 4  # of shells within shells
_MAX_WORDS = 1000  # that one word may expand to
_PARSER = Parser(Language(tree_sitter_bash.language()))


class Run:
    def __init__(self, folder: str, program: str, words: list[str]) -> None:
        self.folder, self.program, self.words = folder, program, words


class Script:
    """Every branch counts as taken, since any of them may be."""

    def __init__(self, command: str, folder: str) -> None:
        self.runs: list[Run] = []
        self.variables = {"HOME": os.path.expanduser("~")}
        self._folder, self._depth = folder, 0
        self._read(command)

    def _read(self, command: str) -> None:
        if self._depth < _MAX_DEPTH:
            self._depth += 1
            self._visit(_PARSER.parse(command.encode(errors="replace")).root_node)
            self._depth -= 1

    def _visit(self, node: Node) -> None:
        folder = self._folder
        if node.type == "for_statement" and (name := node.child_by_field_name("variable")):
            values = [w for v in node.children_by_field_name("value") for w in self._words(v)]
            for value in values[:32] or [UNKNOWN]:
                self.variables[_text(name)] = value
                for body in node.children_by_field_name("body"):
                    self._visit(body)
            return
        for child in node.named_children:
            self._visit(child)
        if node.type == "command":
            words = [w for part in _parts(node) for w in self._words(part)]
            self._run(words, node)
        elif node.type == "file_redirect":
            self._redirect(node)
        elif node.type == "variable_assignment":
            self.variables[_text(node).partition("=")[0]] = "".join(
                map(self._value, node.children_by_field_name("value"))
            )
        elif node.type in _OWN_SCOPE:
            self._folder = folder

    def _redirect(self, node: Node) -> None:
        sign = next((child.type for child in node.children if not child.is_named), "")
        if sign in (">", ">|", "&>", ">>", "&>>"):
            words = [
                w for to in node.children_by_field_name("destination") for w in self._words(to)
            ]
            self.runs.append(Run(self._folder, APPEND if ">>" in sign else REDIRECT, words[:1]))

    def _run(self, words: list[str], node: Node) -> None:
        folder = self._folder
        while words and (program := os.path.basename(words[0])) in _WRAPPERS:
            words = words[1:]
            while words and re.match(r"-|\w+=|[\d.]+[smh]?$", words[0]):
                option, *words = words
                if option in _WRAPPERS[program] and words:
                    folder = os.path.join(folder, words[0]) if option == "-C" else folder
                    words = words[1:]
                elif "=" in option:
                    name, _, value = option.partition("=")
                    self.variables[name] = value
            if program == "xargs":
                words = [*words, _output_of(node.parent or node)]
        if not words:
            return
        program, *words = os.path.basename(words[0]), *words[1:]
        if program in ("cd", "pushd", "popd"):
            to = [word for word in words if word == "-" or not word.startswith("-")]
            before = self.variables.get("OLDPWD", UNKNOWN)
            target = (
                before if program == "popd" or to == ["-"] else (*to, self.variables["HOME"])[0]
            )
            self.variables["OLDPWD"] = folder
            self._folder = os.path.normpath(os.path.join(folder, target))
        elif program == "eval":
            self._read(" ".join(words))
        elif program in _SHELLS:
            self._read_inner(words, node)
        else:
            self.runs.append(Run(folder, program, words))

    def _read_inner(self, words: list[str], node: Node) -> None:
        folder = self._folder
        at = next((at for at, word in enumerate(words) if re.fullmatch(r"-\w*c\w*", word)), None)
        for script in self._input(node) if at is None else words[at + 1 : at + 2]:
            self._read(script)
        self._folder = folder

    def _input(self, node: Node) -> Iterator[str]:
        for redirect in _redirects(node):
            for child in redirect.named_children:
                if child.type == "heredoc_body":
                    yield _text(child)
                elif redirect.type == "herestring_redirect":
                    yield self._value(child)

    def _words(self, node: Node) -> list[str]:
        """What a word becomes. Quoting within a word is not tracked, so any of it stops a glob."""
        value = self._value(node)
        if node.type in ("simple_expansion", "expansion"):
            return value.split()
        if re.search(r"""['"\\]""", _text(node)) or UNKNOWN in value + self._folder:
            return [value]
        words = []
        for word in _unbraced(os.path.expanduser(value)):
            words += (glob.has_magic(word) and glob.glob(word, root_dir=self._folder)) or [word]
        return words

    def _value(self, node: Node) -> str:
        match node.type:
            case "command_name" | "concatenation" | "string":
                return "".join(map(self._value, node.named_children))
            case "raw_string" | "ansi_c_string":
                return _text(node).removeprefix("$")[1:-1]
            case "string_content":
                return re.sub(r'\\([$`"\\])', r"\1", _text(node))
            case "simple_expansion" | "expansion":
                name = _text(node).strip("${}")
                return {**os.environ, **self.variables, "PWD": self._folder}.get(name, UNKNOWN)
            case "command_substitution":
                return self._substitute(node)
        return re.sub(r"\\(.)", r"\1", _text(node))

    def _substitute(self, node: Node) -> str:
        inner = _text(node).strip("$(`) ")
        if inner == "git rev-parse --show-toplevel" and UNKNOWN not in self._folder:
            return checkout.path if (checkout := Checkout.of(self._folder)) else UNKNOWN
        return self._folder if inner == "pwd" else _output_of(node)


def split(words: str) -> list[str]:
    """The words of a git alias."""
    try:
        return shlex.split(words)
    except ValueError:
        return []


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def _output_of(node: Node) -> str:
    return CHANGED if _LISTS_CHANGES.search(_text(node)) else UNKNOWN


def _redirects(command: Node) -> list[Node]:
    """The grammar hangs those that end a list or a pipeline on the whole of it."""
    found, node = command.children_by_field_name("redirect"), command
    while (parent := node.parent) and parent.type in ("list", "pipeline") and not node.next_sibling:
        node = parent
    if parent and parent.type == "redirected_statement":
        found += parent.children_by_field_name("redirect")
    return found


def _parts(command: Node) -> list[Node]:
    """The grammar takes arguments that follow a redirection for more of its destinations."""
    late = [to for r in _redirects(command) for to in r.children_by_field_name("destination")[1:]]
    fields = (command.children_by_field_name(field) for field in ("name", "argument"))
    return [*(part for parts in fields for part in parts), *late]


def _unbraced(word: str) -> list[str]:
    words = [word]
    while len(words) < _MAX_WORDS and (found := re.search(r"\{([^{}]*,[^{}]*)\}", words[0])):
        first = words.pop(0)
        words += [first[: found.start()] + c + first[found.end() :] for c in found[1].split(",")]
    return words
