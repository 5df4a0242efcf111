-- The journal of each member's runs. A run is open until it has ended and tidied up after itself.
CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    member INTEGER NOT NULL,
    open INTEGER NOT NULL,
    sealed BLOB NOT NULL
);

-- In the order of the plan.
CREATE TABLE steps (
    run TEXT NOT NULL,
    id TEXT NOT NULL,
    state TEXT NOT NULL,
    sealed BLOB NOT NULL,
    UNIQUE (run, id)
);
