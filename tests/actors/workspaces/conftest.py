import os

import pytest


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    """No setting of the developer's own reaches git."""
    (home := tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(home))
    for name in [name for name in os.environ if name.startswith(("XDG_", "GIT_"))]:
        monkeypatch.delenv(name)
    (home / ".gitconfig").write_text("[safe]\nbareRepository = explicit\n")
    return home


@pytest.fixture
def checkout(tmp_path):
    return tmp_path / "my project"


@pytest.fixture(params=[False, True], ids=["local", "remote"])
def remote(request):
    return request.param
