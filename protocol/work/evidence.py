"""What a run keeps of each attempt. These field names are keys on disk."""

from attrs import frozen

from gossip.protocol import text

TIMED_OUT = 124  # the status of a check that was stopped, as timeout(1) gives it
MAX_OUTPUT = 8000  # characters that are kept of a check's output


@frozen
class CheckRun:
    """One run of one check."""

    command: str
    status: int  # its exit code
    seconds: float
    output: str

    @property
    def complaint(self) -> str:
        """For the worker, who is told what a check said and never the check."""
        how = f"exited with status {self.status}"
        how = f"was killed by signal {-self.status}" if self.status < 0 else how
        return text.lines(f"The check {how}" + ":" * bool(self.output), self.output)
