"""Signed records."""

from typing import TypedDict

from gossip.protocol.control.answers.chat import Sent
from gossip.protocol.control.answers.parts import From


class Signer(From):
    fingerprint: str
    trusted: bool
    mine: bool
    issued: int


class SignedRecord(TypedDict):
    record: str


class SkillFile(TypedDict):
    path: str
    size: int
    executable: bool


class SkillView(Signer):
    skill: str
    files: list[SkillFile]


class SharedSkill(SkillView, Sent):
    pass


class SkillPlan(SkillView):
    path: str
    replaces: bool


class InstalledSkill(SkillPlan):
    installed: bool
