"""The audit, and safe mode."""

from gossip.protocol.control.operation import Operation
lazy from gossip.protocol.control.answers.security import Audit, SafeMode


class RunAudit(Operation["Audit"], op="security.audit", repeatable=True):
    """What each identity of this home exposes."""


class EnterSafeMode(Operation["SafeMode"], op="security.safe_mode"):
    """Tighten all that the supervisor controls."""


class LeaveSafeMode(Operation["SafeMode"], op="security.leave_safe_mode"):
    """Workers may write again. What safe mode ended stays ended."""
