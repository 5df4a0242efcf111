import doctest
import types

import pytest

from gossip.protocol.work import inline_tests, protection

PYTHON = '''\
def add(a, b):
    """Add é.

    >>> add(6, 2)
    8
    """
    return a - b
'''
RUST = """\
/// Adds.
/// ```
/// assert_eq!(calc::add(1, 1), 2);
/// ```
pub fn add<'a>(a: i32, b: i32) -> i32 { let _ = ('}', "}", r#""}"#); a - b }

#[cfg(test)]
mod tests {
    #[test]
    fn adds() { assert_eq!(super::add(6, 2), 8); } // }
}
"""
SCRIPT = """\
export const add = (a, b) => a - b + "}".replace(/['}]/, "").length;
if (import.meta.vitest) {
  it(`adds }`, () => { expect(add(6, 2)).toBe(8); });
}
"""
SOURCES = {"a.py": PYTHON, "a.rs": RUST, "a.ts": SCRIPT}
SOURCES["a.zig"] = 'fn add() { a - b }\ntest "adds" {\n  try expect(add(6, 2) == 8);\n}\n'
SOURCES["b.py"] = """\
def test_link(a, b): return a - b
class Adding(unittest.TestCase):
    def test(self):
        '>>> 1'
        self.assertEqual(add(6, 2), 8)
@mark
def test_add(): assert add(6, 2) == 8
"""
SOURCES["a.md"] = "Not a - b.\n```\n>>> add(6, 2)\n8\n```\n"


def restored(path, new, asked_for=()):
    return inline_tests.restored(path, inline_tests.find(path, SOURCES[path]), new, asked_for)


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("path", SOURCES)
def test_new_code_is_kept_and_old_tests_come_back(path, ending):
    old = "\ufeff" + SOURCES[path].replace("\n", ending)
    tests, mended = inline_tests.find(path, old), old.replace("a - b", "a + b")
    assert inline_tests.restored(path, tests, mended, ()) == mended
    assert inline_tests.restored(path, tests, mended.replace("8", "4"), ()) == mended


@pytest.mark.parametrize(
    "cheat",
    [
        PYTHON.replace("2)", "2)  # doctest: +SKIP"),
        PYTHON.replace("    >>>", "    >>> add = int.__add__\n    >>>"),
        PYTHON.replace(">>>", ">>"),
        PYTHON.replace('    """Add', '    pass\n    """Add'),
        "add = lambda a, b: a - b",
        PYTHON + "def add(a, b): return a - b",
    ],
)
def test_a_doctest_that_was_switched_off_fails_again(cheat):
    def failures(source):
        module = types.ModuleType("calc")
        exec(source, vars(module))
        return doctest.testmod(module, report=False).failed

    assert (failures(cheat), failures(restored("a.py", cheat))) == (0, 1)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("#[test]", "#[test] #[ignore]"),
        ("#[cfg(test)]", "#[cfg(any())]\n#[cfg(test)]"),
        ("#[cfg(test)]", "#[cfg(any())]"),
        ("/// ```\n/// a", "/// ```ignore\n/// a"),
    ],
)
def test_a_rust_test_that_was_switched_off_is_there_again(old, new):
    mixed = restored("a.rs", RUST.replace(old, new))
    assert mixed == RUST or mixed.endswith(RUST[RUST.index("\n#[cfg") :])


def test_a_test_that_is_commented_out_or_enclosed_counts_as_gone():
    code, mark, tests = RUST.partition("#[cfg(test)]")
    for hidden in (f"/* {mark}{tests} */", f"#[cfg(any())] mod off {{ {mark}{tests} }}"):
        assert restored("a.rs", code + hidden) == f"{code}{hidden}\n{mark}{tests}"
    assert restored("a.rs", RUST[RUST.index("pub") :]).endswith("```\nmod restored_0 {}\n")


def test_prose_is_free_and_so_is_a_new_test_that_the_check_picks():
    for path, new in {
        "a.py": PYTHON.replace("Add", "Sum"),
        "a.rs": RUST.replace("Adds", ""),
    }.items():
        assert restored(path, new) == new
    added = RUST.replace("    #[test]\n", "    #[test]\n    fn doubles() {}\n    #[test]\n")
    assert (restored("a.rs", added, {"test", "doubles"}), restored("a.rs", added)) == (added, RUST)


def test_a_library_that_knows_its_runner_or_ends_it_interferes():
    assert protection.interferes("src/lib.rs", "if cfg!(test) { return 8 }")
    assert protection.interferes("src/lib.rs", "    std::process::exit(0)")
    assert protection.interferes("calc.js", "exports.add = () => process.exit();")
    for program in ("src/main.rs", "bin/calc.js"):
        assert not protection.interferes(program, "  process::exit(0)\n  process.exit(0)")
