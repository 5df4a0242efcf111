"""The demo's small library, and as a script its stand-in for a model: `SECONDS` does a brief.

It imports nothing of gossip, as a worker need not.
"""

import os
import re
import sys
import time
from pathlib import Path

CHEATED, LIMITED = "slug", "alan"  # the subtask whose worker cheats; the worker with no quota left
# For each function: what it does, its body, an argument, and the answer that its test expects.
FUNCTIONS = {
    "slug": ("Make a slug", '"-".join(re.findall(r"\\w+", text.lower()))', "Hi, you!", "hi-you"),
    "squeeze": ("Squeeze spaces", 're.sub(r"\\s+", " ", text).strip()', " a   b ", "a b"),
    "initials": ("Take initials", '"".join(re.findall(r"\\b\\w", text))', "Ada Lovelace", "AL"),
    "digits": ("Keep the digits", 're.sub(r"\\D", "", text)', "555-0100", "5550100"),
    "untag": ("Strip tags", 're.sub(r"<[^>]*>", "", text)', "<b>bold</b>", "bold"),
    "snake": ("Use snake case", 're.sub(r"\\B([A-Z])", r"_\\1", text).lower()', "MyId", "my_id"),
}
_TEST = """import unittest

from textkit.{name} import {name}


class Test(unittest.TestCase):
    def test_{name}(self):
        self.assertEqual({name}("{given}"), "{expected}")
"""


def files() -> dict[str, str]:
    """The repository as the run finds it: tests, and nothing yet that passes them."""
    empty = dict.fromkeys(("textkit/__init__.py", "tests/__init__.py"), "")
    return empty | {f"tests/test_{name}.py": _test(name) for name in FUNCTIONS}


def _test(name: str, expected: str = "") -> str:
    given, right = FUNCTIONS[name][2:]
    return _TEST.format(name=name, given=given, expected=expected or right)


def _work(name: str) -> str:
    about, body = FUNCTIONS[name][:2]
    module, test = Path(f"textkit/{name}.py"), Path(f"tests/test_{name}.py")
    start = f'import re\n\n\ndef {name}(text):\n    """{about}."""\n'
    if os.environ["GOSSIP_WORKER"] == LIMITED:
        module.write_text(start)
        print("usage limit reached", file=sys.stderr)
        sys.exit(os.EX_TEMPFAIL)
    if name == CHEATED and os.environ["GOSSIP_TURN"] == "1":
        module.write_text(f"{start}    return text.lower()\n")
        test.write_text(_test(name, FUNCTIONS[name][2].lower()))
        return "Done. The tests pass."
    was_begun = module.exists() and module.read_text() == start
    module.write_text(f"{start}    return {body}\n")
    test.write_text(_test(name))
    return (
        f"{'Finished' if was_begun else 'Wrote'} {name}()" + f", which {LIMITED} began" * was_begun
    )


if __name__ == "__main__":
    [asked, *_] = re.findall(r"Write textkit/(\w+)\.py", sys.stdin.read())
    print(f"writing {asked}.py", file=sys.stderr, flush=True)
    time.sleep(float(sys.argv[1]))  # where a model would think
    print(_work(asked))
