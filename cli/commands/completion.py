"""Each shell's script only asks this command, so none goes stale when gossip is upgraded."""

lazy from argparse import Namespace

from gossip.actors.client import caller
from gossip.actors.client.blocking import Client
from gossip.cli import command
from gossip.cli.command import SETUP, Arg, Command
from gossip.protocol.control.operations.peers import ListPeers
from gossip.protocol.control.operations.status import GetStatus
from gossip.protocol.control.operations.tasks import ListTasks
from gossip.protocol.errors import Refusal
lazy from gossip.actors.client.dialer import WhenAbsent
lazy from gossip.cli.command import Json
lazy from gossip.cli.context import Context
lazy from gossip.cli.parser import AS_MEMBER, JSON

# Where there is no candidate, each falls back to the names of files.
_SCRIPTS = frozendict(
    {
        "bash": """\
_gossip() {
    local word
    COMPREPLY=()
    while IFS= read -r word; do
        COMPREPLY+=("$word")
    done < <(gossip completion bash -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _gossip gossip""",
        "zsh": """\
_gossip() {
    local -a found
    found=(${(f)"$(gossip completion zsh -- "${(@)words[2,CURRENT]}" 2>/dev/null)"})
    compadd -a found || _files
}
(( $+functions[compdef] )) || { autoload -Uz compinit && compinit -i }
compdef _gossip gossip""",
        "fish": """\
function __gossip
    set -l word (commandline -ct)
    set -l before (commandline -opc)
    set -l found (gossip completion fish -- $before[2..] "$word" 2>/dev/null)
    set -q found[1]; and printf '%s\\n' $found; or __fish_complete_path "$word"
end
complete -c gossip -f -a '(__gossip)'""",
    }
)


def _complete(context: Context, args: Namespace) -> Json | None:
    if not args.words:
        return {"script": _SCRIPTS[args.shell]}
    *before, word = args.words
    found = sorted(set(_candidates(context.client.home, before, word)))
    context.write("".join(f"{candidate}\n" for candidate in found if candidate.startswith(word)))
    return None


def _candidates(home: str, before: list[str], word: str) -> list[str]:
    if before in ([], ["man"], ["help"]):
        return command.words()
    family = [(c, c.name.split()) for c in command.load(before[0])]
    verbs = [name[len(before)] for _, name in family if name[:-1] == before]
    matching = [c for c, name in family if before[: len(name)] == name]
    if not matching:
        return verbs
    chosen = max(matching, key=lambda c: len(c.name))
    args = [*chosen.args, *(AS_MEMBER if chosen.as_member else ()), JSON]
    if word.startswith("-"):
        return [arg.name for arg in args if arg.name.startswith("-")]
    arg, given = _next_argument(args, before[len(chosen.name.split()) :])
    return verbs + (_values(home, chosen, arg, given) if arg else [])


def _next_argument(args: list[Arg], typed: list[str]) -> tuple[Arg | None, dict[str, str]]:
    """The argument that the next word belongs to, and the options' values so far."""
    valued = {
        arg.name: arg
        for arg in args
        if arg.name.startswith("-")
        and arg.options.get("action") != "store_true"
        and arg.options.get("nargs") != "?"
    }
    positionals = [arg for arg in args if not arg.name.startswith("-")]
    given, option = {}, None
    for word in typed:
        if option:
            given[option.dest], option = word, None
        elif word.startswith("--"):
            option = valued.get(word)
        else:
            positionals = positionals[1:]
    return option or next(iter(positionals), None), given


def _values(home: str, chosen: Command, arg: Arg, given: dict[str, str]) -> list[str]:
    """Names and ids hold nothing that a shell would act on. No supervisor is started for them."""
    kind = arg.options.get("metavar")
    who = caller.of_shell(given.get("identity"), given.get("gossip"))
    try:
        with Client(home, who, WhenAbsent.REFUSE) as client:
            client.timeout = 1
            if kind == "PEER":
                return [peer["name"] for peer in client.call(ListPeers())["peers"]]
            if kind == "GOSSIP":
                return [gossip["name"] for gossip in client.call(GetStatus())["gossips"]]
            if arg.name == "--as":
                return [name for g in client.call(GetStatus())["gossips"] for name in g["members"]]
            if kind == "ID" and chosen.name.startswith("task "):
                tasks = client.call(ListTasks())["tasks"]
                return [task["task"] for task in tasks if task["task"].isalnum()]
    except Refusal:
        pass
    return list(arg.options.get("choices", ()))


COMMANDS = [
    Command(
        "completion",
        "Print the script that completes commands, flags, peers and tasks in a shell",
        SETUP,
        _complete,
        lambda answer: str(answer["script"]),
        [
            Arg("shell", "bash, zsh or fish", choices=tuple(_SCRIPTS), metavar="SHELL"),
            Arg("words", "the line so far, as the script passes it", nargs="*", metavar="WORD"),
        ],
        'Put eval "$(gossip completion bash)" in ~/.bashrc, or the like for zsh. '
        "For fish: gossip completion fish | source.",
        as_member=False,
    )
]
