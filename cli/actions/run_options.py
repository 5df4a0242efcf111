"""The options of `gossip orchestrate`, for the command, its MCP tool, the API and the verifier."""

from collections.abc import Sequence

from attrs import evolve, field, frozen

from gossip.actors.confinement.widening import Widening
from gossip.actors.verifier.allowed import CHECK_JOBS, CHECK_TIME


@frozen
class Options:
    """These reach the verifier's process by pickle, and it is known by their `repr`."""

    workers: Sequence[str] = ()
    spawn: Sequence[str] = ()
    write: bool = False
    wait: float | None = None
    check_timeout: float = CHECK_TIME
    check_jobs: int = CHECK_JOBS
    planner: str = ""  # HARNESS[:MODEL]
    resume: str = ""
    approve: Sequence[str] = ()
    revise: Sequence[tuple[str, str]] = ()
    answer: Sequence[tuple[str, str]] = ()
    cancel: bool = False
    retry: Sequence[str] | None = None  # the subtasks to take up again; if empty, all
    flags: Sequence[str] = ()  # those of the command line that a resume should repeat
    max_tokens: int | None = None
    max_cost: float | None = None
    timeout: float | None = None  # for a turn
    widening: Widening = field(factory=Widening)

    def for_verifier(self) -> Options:
        """Without those that the command itself acts on."""
        own = "workers", "spawn", "write", "wait", "resume", "approve", "revise", "answer"
        limits, unset = ("max_tokens", "max_cost", "timeout"), Options()
        return evolve(
            self,
            **{key: getattr(unset, key) for key in (*own, *limits, "cancel", "retry", "flags")},
        )
