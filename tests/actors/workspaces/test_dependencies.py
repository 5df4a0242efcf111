"""A workspace has the user's dependencies, and nothing in it leads back to the user's files."""

import json
import os
import sys

import pytest
import trio

from gossip.actors.workspaces import as_sent
from gossip.actors.workspaces.setup import SetupFailed
from tests.support.repositories import Run, in_workspace, repository, sh

pytestmark = pytest.mark.system
SHOP = """
mkdir -p src/shop; echo 'print("mine")' > src/shop/__init__.py; echo __pycache__ > .gitignore
"""
FINDER = """
import sys, importlib.util as u
class Finder:
    def find_spec(name, *_):
        return u.spec_from_file_location(name, {!r}) if name == "shop" else None
sys.meta_path.append(Finder)
"""


def test_only_dependencies_and_what_is_asked_for_are_brought(checkout):
    brought = "node_modules/a web/node_modules/b env/pyvenv.cfg target/c vendor/d .env.test keys/k"
    left = ".env deploy/.env dist/old node_modules/.cache/stale untracked"
    tracked = "mkdir web; : > web/w; echo keys/k > .worktreeinclude"
    tracked += (
        "; printf '%s\\n' node_modules env target vendor '.env*' keys dist deploy > .gitignore"
    )
    made = f"for f in {brought} {left}; do mkdir -p $(dirname $f); echo mine > $f; done"
    run = Run(repository(checkout, tracked, made), copy=[".env.test"])
    change = run.work(
        f"ls {brought} {left} 2>/dev/null || true; : > .gitignore; echo x | tee {brought}"
    )
    assert set(run.said.splitlines()) == {*brought.split(), "x"}
    assert change.files.keys() == {".gitignore"} and "keys/k, vendor/d." in change.notes[0]
    assert sh(checkout, f"cat {brought}") == run.check(f"cat {brought}") == "mine\n" * 7


def test_a_check_for_a_remote_workers_eyes_has_packages_and_nothing_private(checkout):
    files = "node_modules/a target/b vendor/c vendor/key .env"
    made = f"mkdir node_modules target vendor; touch {files}; git tag v1"
    repository(checkout, r"printf 'node_modules\ntarget\nvendor\n' > .gitignore", made)
    run = Run(checkout, remote=True, copy=[".env", "vendor/key"])
    run.land(run.work("echo two > a.txt"))
    workspace, base = as_sent.lease(run.owner, run.tip, run.start)
    with workspace:
        look = f"ls {files} 2>/dev/null || git tag; git diff --name-only {base}; git log --oneline"
        said = in_workspace(workspace, look)
    assert said.startswith("node_modules/a\na.txt\n") and "first" not in said


@pytest.mark.parametrize("looks_ahead", [False, True])
def test_a_workspace_is_clean_whatever_its_last_user_did(checkout, looks_ahead):
    installed = "mkdir -p node_modules/p; echo 1 | tee node_modules/p/a node_modules/p/b"
    run = Run(repository(checkout, "echo node_modules > .gitignore; mkdir d; : > d/f", installed))
    look = "find . -path ./.git -prune -o -print | sort; cat a.txt node_modules/p/*; git status -s"
    clean = run.check(look)
    for mess in (
        "cp -p node_modules/p/a t; echo 2 > node_modules/p/a; touch -r t node_modules/p/a",
        "echo two > a.txt; git commit -qam x; rm node_modules/p/b; : > node_modules/p/c",
        f"rm -r node_modules d .git; ln -s '{checkout}'/node_modules .; ln -s .. d; mkfifo pipe",
        "mkdir -p d/__pycache__ new/ro; : > d/__pycache__/f.pyc; git init -q new; chmod 0 new/ro",
        "rm -rf ./* .git*",
    ):
        run.check(mess)
        if looks_ahead:
            run.owner.look_ahead()
        assert run.check(look) == clean
    sh(checkout, "rm node_modules/p/a; echo 3 > node_modules/p/b")
    assert run.check("cat node_modules/p/*") == "3\n"


@pytest.mark.parametrize("place", [".venv", "../outside", "linked"])
@pytest.mark.parametrize("install", ["path", "finder", "link", "copy"])
def test_python_imports_the_workspace_wherever_its_environment_is(
    checkout, monkeypatch, place, install
):
    repository(checkout, SHOP)
    python = "/usr/bin/python3" if place == "../outside" else sys.executable  # an older one too
    venv = (checkout / {"linked": "../outside"}.get(place, place)).resolve()
    sh(checkout, f"{python} -m venv --without-pip '{venv}'")
    if place == "linked":
        (checkout / ".venv").symlink_to(venv)
    [site] = venv.glob("lib/*/site-packages")
    if install == "link":
        (site / "shop").symlink_to(checkout / "src/shop")
    if install == "copy":
        (checkout / "src/shop").copy(site / "shop")
        (record := site / "shop-1.dist-info").mkdir()
        (record / "direct_url.json").write_text(json.dumps({"url": checkout.as_uri()}))
        (record / "RECORD").write_text("shop/__init__.py,,\n")
    (site / "finder.py").write_text(FINDER.format(str(checkout / "src/shop/__init__.py")))
    (site / "shop.pth").write_text(
        {"path": f"{checkout}/src", "finder": "import finder"}.get(install, "")
    )
    monkeypatch.setenv("PATH", f"{venv}/bin:{os.defpath}")
    commands = f"python -c 'import shop'; cd /; '{venv}/bin/python' -c 'import shop'"
    (venv / "bin/shop").write_text(f"#!/bin/sh\n'''exec' '{venv}/bin/python' -Ic 'import shop'")
    (venv / "bin/shop").chmod(0o755)
    commands += f"""; python -Ic 'import shop'; PYTHONPATH=/ python -c 'import shop'; shop
        '{venv}/bin/python' -Ic 'import shop'
        PATH={os.defpath}; . '{venv}/bin/activate'; python -Ic 'import shop'"""
    assert sh(checkout, commands) == "mine\n" * 7
    run = Run(checkout)
    run.land(run.work("sed -i s/mine/ours/ src/shop/__init__.py"))
    assert run.check(commands) == "ours\n" * 7
    run.land(run.work("rm -r src/shop; : > src/other", "b"))
    assert run.check("python -c 'import shop' || echo gone") == "gone\n"


async def test_what_setup_installs_stays_out_of_an_environment_elsewhere(checkout, monkeypatch):
    venv = checkout.with_name("outside")
    repository(checkout, SHOP, f"{sys.executable} -m venv --without-pip {venv}")
    [site] = venv.glob("lib/*/site-packages")
    (site / "shop.pth").write_text(f"{checkout}/src")
    (venv / "data").write_text("data")
    monkeypatch.setenv("PATH", f"{venv}/bin:{os.defpath}")
    where = "python -c 'import sysconfig; print(sysconfig.get_path(\"platlib\"))'"
    run = Run(checkout, setup=f'touch "$({where})/added.py"')
    check = "python -I -c 'import added, sys; print(open(sys.prefix + \"/data\").read())'"
    for _ in range(2):
        assert await trio.to_thread.run_sync(run.check, f"{check} 2>&1") == "data\n"
    assert os.listdir(site) == ["shop.pth"]


def test_links_scripts_and_variables_lead_to_the_workspace(checkout, tmp_path, monkeypatch):
    tracked = (
        r"printf '#!/bin/sh\necho mine\n' > tool; chmod +x tool; echo node_modules > .gitignore"
    )
    installed = """
        mkdir -p node_modules ../global; ln -s "$PWD/tool" ../global/linked
        cd node_modules; ln -s ../tool near; ln -s "$OLDPWD/tool" far
        ln -s ../../global/linked round
        echo "'$OLDPWD/tool'" > shim; chmod +x shim
    """
    run = Run(repository(checkout, tracked, installed))
    monkeypatch.setenv("PATH", f"{tmp_path}/global:{os.defpath}")
    monkeypatch.setenv("TOOL", f"{checkout}/tool")
    run.land(run.work("sed -i s/mine/ours/ tool"))
    ways = f"for t in node_modules/*; do $t; done; linked; \"$TOOL\"; '{checkout}/tool'"
    assert run.check(ways) == "ours\n" * 7


def test_a_build_of_the_users_is_never_taken_for_a_newer_one(checkout):
    tracked = r": > ext.c; printf 'target\n*.so\n' > .gitignore"
    run = Run(repository(checkout, tracked))
    run.check("true")
    sh(checkout, "mkdir target; touch -d tomorrow target/built ext.so")
    assert run.check("test ext.c -nt target/built; ls *.so") == "ext.so\n"
    run.land(run.work("echo changed > ext.c"))
    run.check("test ! -e ext.so")


@pytest.mark.parametrize("built", ["shop", ".venv", "../outside"])
async def test_a_compiled_module_is_built_again_or_refused(checkout, built):
    tracked = r"""
        mkdir shop; printf '*.so\n__pycache__\n' > .gitignore
        printf 'try: from . import fast\nexcept ImportError: pass\n' > shop/__init__.py
        echo 'int puts(char *); void PyInit_fast() { puts("mine"); _exit(fflush(0)); }' > fast.c
        sed -i '1i int fflush(void *); void _exit(int);' fast.c
        echo 'import os; exit(os.system("cc -w -shared -fPIC *.c -o shop/fast.so") > 0)' > setup.py
    """
    venv = checkout / {"shop": ".venv"}.get(built, built)
    repository(checkout, tracked, f"{sys.executable} -m venv --without-pip '{venv}'")
    sh(checkout, f"{sys.executable} setup.py")
    if built != "shop":  # as `pip install .` leaves it
        [site] = venv.glob("lib/*/site-packages")
        (checkout / "shop").copy(site / "shop")
        (checkout / "shop/fast.so").unlink()
        (record := site / "shop-1.dist-info").mkdir()
        (record / "direct_url.json").write_text(json.dumps({"url": checkout.as_uri()}))
        (record / "RECORD").write_text("shop/__init__.py,,\nshop/fast.so,,\n")
    run, check = Run(checkout), f"'{venv.resolve()}/bin/python' -c 'import shop' 2>&1"

    def use():
        assert run.check(check) == "mine\n"
        run.land(run.work("sed -i s/mine/ours/ fast.c"))
        assert run.check(check) == "ours\n"
        run.land(run.work("echo broken >> fast.c", "b"))
        said = run.check(f"! {check}")
        assert "shop.fast has not been built again" in said and "broken" in said

    await trio.to_thread.run_sync(use)


def test_a_tracked_link_into_the_checkout_leads_to_the_workspace(checkout):
    run = Run(repository(checkout, 'ln -s "$PWD/a.txt" link'))
    for word in ("two", "three"):
        run.land(change := run.work(f"echo {word} > link", word))
        assert change.files.keys() == {"a.txt"} and not change.notes
        assert run.check("cat link") == f"{word}\n"
    assert sh(checkout, "cat link") == "one\n"
    assert run.work("ln -sf a.txt link").files == {"link": "M"}


async def test_setup_runs_again_only_when_it_must(checkout, tmp_path, remote):
    setup = f"echo >> {tmp_path}/runs; mkdir -p node_modules; cp package.json node_modules/got"
    setup += "; echo noise >> a.txt; grep -q good package.json"
    run = Run(repository(checkout, "echo good > package.json"), remote, setup=setup)

    def runs():
        return (tmp_path / "runs").read_text().count("\n")

    def use():
        run.land(change := run.work("cat node_modules/got; : > b.txt"))
        assert (run.said, change.files.keys(), runs()) == ("good\n", {"b.txt"}, 1)
        run.land(run.work("echo good too > package.json", "b"))
        assert runs() == 1
        assert run.check("cat a.txt node_modules/got") == "one\ngood too\n" and runs() == 2
        run.check("echo poison > node_modules/got")
        assert run.check("cat node_modules/got") == "good too\n" and runs() == 3
        run.land(run.work("echo bad > package.json", "c"))
        with pytest.raises(SetupFailed, match="status 1"):
            run.check("true")
        run.work("true", "d")
        assert "setup exited" in run.note

    await trio.to_thread.run_sync(use)
