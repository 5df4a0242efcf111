"""Words that hooks and the supervisor share. Every hook imports this, so it imports nothing."""

MARK = "[gossip]"  # starts every notice, and so tells a wake from the user's own prompt
TOKEN, TOKEN_DIGITS = "gossip-session-", 16
HOOK_TOOL = "hook"  # the MCP server's, which is not listed

# The moments of a session at which a hook runs.
START, COMPACTED, PROMPT, TOOL, STOP, END = "start", "compacted", "prompt", "tool", "stop", "end"
HALTED = "halted"  # the user or an error has ended the turn, and it must not be prolonged
BEFORE = "before"  # a tool is about to run
ASKS, ANSWERED = "asks", "answered"  # the harness shows the user a prompt, and no longer does

# How an idle session is woken: a hook of its own waits, or the supervisor runs `codex queue`.
WAITER, QUEUE = "waiter", "queue"

# Whose tool call has just read the inbox. A subagent's shell cannot be told from its parent's.
AGENT, SUBAGENT = "agent", "subagent"

# Asked of the store, with a harness, an id and a folder: has a hook reason to start a supervisor?
IS_EXPECTED = """
    SELECT 1 FROM sessions JOIN identities i USING (name) JOIN members m ON m.identity = i.id
    WHERE present AND harness = ? AND (sessions.id = ? OR folder = ?)
"""
