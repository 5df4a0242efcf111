"""The SQLite store: one actor, and one module of queries for each group of tables."""
