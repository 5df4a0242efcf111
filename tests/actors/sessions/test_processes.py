"""Telling which processes are still there."""

import os
import pty
import shutil
import subprocess

import psutil

from gossip.actors.sessions import codex_wake, processes
from gossip.actors.store.sessions import Host


def test_a_process_is_the_same_one_after_a_step_of_the_clock(monkeypatch):
    host = processes.host_of(psutil.Process())
    stepped = psutil.boot_time() + 3600
    monkeypatch.setattr(psutil._psplatform, "boot_time", lambda: stepped)
    assert processes.is_alive(host)


def test_a_birth_stored_by_the_wall_clock_is_still_recognised():
    stored = Host(os.getpid(), psutil.Process().create_time())
    assert processes.is_alive(processes.since_boot(stored))


def test_a_terminal_that_was_opened_after_the_first_look_is_found(tmp_path):
    program, folder = shutil.copy(shutil.which("sh"), tmp_path / "codex"), str(tmp_path)
    psutil.Process().terminal()
    ours, theirs = pty.openpty()
    command = [program, "-c", "echo ready; read line"]
    with subprocess.Popen(command, cwd=folder, preexec_fn=lambda: os.login_tty(theirs)) as codex:
        os.read(ours, 16)
        found = codex_wake.terminals(folder)
        codex.kill()
    os.close(ours)
    os.close(theirs)
    assert [host.pid for host in found] == [codex.pid]
