-- Logs that have had two writers, as after a restore. `due` says that ours must be sent again.
CREATE TABLE divergences (log INTEGER PRIMARY KEY, due INTEGER NOT NULL, record BLOB NOT NULL);
