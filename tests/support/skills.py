"""The skills as shipped, and what they tell a model to run."""

import re
from importlib.resources import files
from pathlib import Path

AWKWARD = "-n `touch ran` $(touch ran) $HOME {\"a\"} 'b' it's \\n !! *\n\tEOF\nEOF\n  é 😀 \\"
_EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"
SHIPPED = {
    folder.name: (folder / "SKILL.md").read_text("utf-8")
    for folder in sorted(files("gossip.skills").iterdir(), key=str)
    if folder.name.startswith("gossip-")
}
SKILLS = SHIPPED | {p.parent.name: p.read_text("utf-8") for p in _EXAMPLES.glob("*/SKILL.md")}
_BLOCK = re.compile(r"^```sh\n(.*?)^```$", re.DOTALL | re.MULTILINE)


def blocks(skill):
    return _BLOCK.findall(skill)


def spans(skill):
    return re.findall(r"`([^`\n]+)`", _BLOCK.sub("", skill))


def commands(skill):
    """What follows each `gossip`, up to the next thing that the shell would take for itself."""
    lines = [line for block in blocks(skill) for line in block.splitlines()] + spans(skill)
    return [found for line in lines for found in re.findall(r"(?:^|[;|] )gossip ([^;|<]+)", line)]
