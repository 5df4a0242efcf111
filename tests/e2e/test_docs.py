"""The manual says only what is so."""

import re
import shlex
from pathlib import Path

import pytest

from gossip.cli import command, main, parser

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "ARCHITECTURE.md", ROOT / "CHANGELOG.md"]
PAGES += sorted((ROOT / "docs").glob("*.md"))


def blocks(page):
    return re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.S | re.M)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def commands_in(block):
    script = re.sub(r"(^| )# .*", "", block, flags=re.M).replace("\\\n", " ").replace("$(", " (")
    words = shlex.shlex(script, posix=True, punctuation_chars="();<>|&\n")
    words.whitespace, words.whitespace_split, argv = " ", True, None
    for word in [*words, ";"]:
        if word and not word.strip("();<>|&\n"):
            yield from [argv] if argv else []
            argv = None
        elif argv is not None:
            argv.append(word)
        elif word == "gossip":
            argv = []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_what_a_page_names_exists(page):
    text = page.read_text()
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", text):
        target = page.parent / name if name else page
        assert target.exists() and (not anchor or anchor in anchors(target)), (name, anchor)
    for path in re.findall(r"`((?:actors|cli|lookups|protocol|tests)/[\w/.]*)`", text):
        assert (ROOT / path).exists() or "WORD" in path, path
    assert set(re.findall(r"`gossip ([a-z0-9]+)", text)) <= {*command.words(), "help"}
    for argv in (argv for block in blocks(page) for argv in commands_in(block)):
        if not {"--help", "--version"} & set(argv):
            parser.parse(*main.find(argv))


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\(docs/([\w-]+\.md)", PAGES[0].read_text()))
    assert listed == {page.name for page in PAGES[3:]}
    assert len(listed) <= 16
