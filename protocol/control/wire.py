"""The control socket's format. Every command imports this, so it imports nothing.

Each frame is a JSON object, except for the chunks of an upload or a stream, which end with an empty
frame. A request is `{"op", "args", "caller", "version"}`. It has `"upload"` if chunks follow it,
`"download"` if chunks precede its answer, and `"repeat"` if an earlier try may have been carried
out. The answer is `{"ok": result}` or `{"error": message, "code": code}`.
"""

VERSION = "0.2.0"

SOCKET, LOCK, LOG = "control.sock", "supervisor.lock", "supervisor.log"  # in the home
MAX_SOCKET_PATH = 100  # macOS allows 103 bytes
MAX_FRAME = 16 << 20
CHUNK = 1 << 20
INLINE_TEXT = 64 << 10  # bytes; a longer body is a blob
PREVIEW = 8 << 10  # bytes of such a body that stay in the log


def is_newer(version: str, than: str) -> bool:
    return [int(part) for part in version.split(".")] > [int(part) for part in than.split(".")]
