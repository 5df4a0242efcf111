"""The state of a task, a subtask or a run, as it is said after "it"."""

_PHRASES = frozendict(
    blocked="is waiting for others",
    ready="is waiting for a worker",
    working="is being worked on",
    asking="is waiting for an answer",
    returned="is waiting for a check or a verdict",
    waiting="is not finished",
    submitted="has not been started",
    failed="has failed",
    canceled="was canceled",
    rejected="was rejected",
    skipped="was skipped",
)


def in_words(state: str) -> str:
    return _PHRASES.get(state, f"is {state}")
