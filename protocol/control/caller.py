"""What every request says of where it comes from. The supervisor decides which identity that is."""

from gossip.protocol.control.operation import Fields


class Origin(Fields):
    """The harness session that a command or an MCP call runs in."""

    sessions: dict[str, str]  # ids by harness, maybe empty; a nested harness shows the outer's too
    pid: int
    folder: str
    # The supervisor sets this. It stands for the id of a session that joins without one, until a
    # hook sees it in the output.
    token: str = ""


class Caller(Fields):
    name: str = ""  # --as
    must_own_name: bool = False  # a model chose it in a call that nobody was asked about
    gossip: str = ""  # --in
    user: str = ""
    folder: str = ""
    project: str = ""  # the main folder of the repository that a person's shell is in
    origin: Origin | None = None
