"""Insights. Clients redact them, and write the memory files."""

from collections.abc import Sequence

from gossip.protocol.control.operation import Operation
lazy from gossip.protocol.control.answers.insights import (
    InsightIds,
    InsightList,
    InsightView,
    Memories,
    SharedIn,
)
lazy from gossip.protocol.keys.records import Insight, Record


class LearnInsight(Operation["InsightView"], op="insight.learn"):
    """A lesson that the caller already holds is not signed again."""

    insight: Insight


class KeepInsight(Operation["InsightView"], op="insight.keep"):
    """Take an insight from a file. It is held only if it is live and its key is trusted."""

    record: Record


class GetInsight(Operation["InsightView"], op="insight.get", repeatable=True):
    """One insight, with its signed record."""

    id: str


class ListOwnInsights(Operation["InsightIds"], op="insight.own", repeatable=True):
    """The insights that the caller has signed."""


class ShareInsights(Operation["SharedIn"], op="insight.share"):
    """With no ids, this only checks that there is a gossip to share in."""

    ids: Sequence[str]


class ForgetInsight(Operation["InsightView"], op="insight.forget"):
    """Drop an insight, and withdraw it if it is the caller's own."""

    id: str


class SearchInsights(Operation["InsightList"], op="insight.search", repeatable=True):
    """Those of trusted keys first, so that strangers cannot crowd them out; then the newest."""

    words: str = ""
    topic: str = ""
    limit: int = 20


class ListMemories(Operation["Memories"], op="insight.memories", repeatable=True):
    """The memory files in which something has lapsed, or every one."""

    every: bool = False


class RememberMemory(Operation[None], op="insight.remember", repeatable=True):
    """Note when something in a memory file next lapses, if ever."""

    path: str
    due: float | None
