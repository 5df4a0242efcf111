from contextlib import closing

from gossip.actors.store.database import FILE, Db


def test_a_database_moved_aside_still_opens_when_it_is_put_back(tmp_path):
    with closing((first := Db(tmp_path)).connection):
        sealed = first.seal("kept")
    (tmp_path / FILE).rename(tmp_path / "aside")
    Db(tmp_path).connection.close()
    (tmp_path / "aside").replace(tmp_path / FILE)
    with closing((restored := Db(tmp_path)).connection):
        assert restored.open(str, sealed) == "kept"
