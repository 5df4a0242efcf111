import logging

import pytest
from hypothesis import settings

from tests.support.world import open_world

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

pytest_plugins = [
    f"tests.support.{name}" for name in ("processes", "team", "network", "harness_rig", "checkouts")
]


@pytest.fixture(autouse=True, scope="session")
def own_cache(tmp_path_factory):
    """What runs in this process keeps its workspaces out of the developer's own cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
async def world(tmp_path, caplog):
    """Homes in this process. The test fails if any of their actors crashed."""
    async with open_world(tmp_path) as world:
        yield world
    errors = [record for record in caplog.get_records("call") if record.levelno >= logging.ERROR]
    assert not errors
