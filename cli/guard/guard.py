"""A hook's duty when its agent is not alone: look at what has changed, and refuse what tramples."""

import os
lazy import shlex

from gossip.cli.guard import effects
from gossip.cli.guard.effects import (
    CHANGE,
    COMMIT,
    DISCARD,
    ON_PURPOSE,
    OVERWRITE,
    STAGE,
    STASH,
    Effect,
)
from gossip.cli.guard.look import Look
from gossip.protocol.control.hooks import BEFORE, MARK, STOP, TOOL
from gossip.protocol.control.operations.edits import RefuseCall, TakeEditNotice
lazy from gossip.actors.client.blocking import Client
lazy from gossip.cli.harnesses.tools import ToolUse
lazy from gossip.protocol.control.answers.edits import GuardDuty, KnownEdit
lazy from gossip.protocol.control.operations.edits import Activity
lazy from gossip.protocol.edits import notices

_COMMIT_SAFELY = "git add -- {0} && git commit -m MESSAGE -- {0}"
_SAFE_FORMS = frozendict(
    {
        STAGE: _COMMIT_SAFELY,
        COMMIT: _COMMIT_SAFELY,
        STASH: "git stash push -u -- {0}",
        DISCARD: "git restore -SW -- {0}",
    }
)
_OWN_FILES = 12  # that a safe form spells out

type _Harm = tuple[Effect, Look, KnownEdit]


class Guard:
    def __init__(self, client: Client, duty: GuardDuty, tool: ToolUse, activity: Activity) -> None:
        self._client, self._duty, self._tool, self._activity = client, duty, tool, activity
        checkouts = (*duty["look"], *duty["guarded"])
        self._looks = {each: Look(client, each, duty["session"]) for each in checkouts}

    def run(self, moment: str, can_tell: bool) -> str:
        """Before a tool, the answer is a refusal. At other moments it is a notice."""
        for checkout in self._duty["look"]:
            written = self._written(checkout) if moment == TOOL else ()
            self._looks[checkout].take(written, quick=moment == BEFORE)
        if moment == BEFORE:
            words = [self._refusal()]
        else:
            words = [look.notice for look in self._looks.values() if moment == TOOL]
            if can_tell:
                wanted = TakeEditNotice(session=self._duty["session"], only_losses=moment == STOP)
                words.append(self._client.call(wanted)["notice"])
        return " ".join([MARK, *filter(None, words)]) if any(words) else ""

    def _effects(self) -> list[Effect]:
        tool = self._tool
        if tool.command:
            return effects.of_command(tool.command, tool.folder)
        return [Effect(OVERWRITE, tool.overwrites), Effect(CHANGE, tool.paths)]

    def _written(self, checkout: str) -> list[str]:
        """The files that the call names. In a shared checkout, a command's scan finds them."""
        if self._tool.command and checkout in self._duty["guarded"]:
            return []
        paths = [path for effect in self._effects() if not effect.git for path in effect.paths]
        return [path[len(checkout) + 1 :] for path in paths if path.startswith(f"{checkout}/")]

    def _refusal(self) -> str:
        if not self._duty["guarded"]:
            return ""
        risky = [effect for effect in self._effects() if effect.verb != CHANGE]
        harms = [h for each in self._duty["guarded"] for h in self._harms(self._looks[each], risky)]
        if not harms:
            return ""
        lasting = [harm for harm in harms if harm[0].verb != OVERWRITE]
        once = [f"{look.checkout}/{e['path']} {e['who']} {e['since']}" for _, look, e in harms]
        text = self._activity.command or "\n".join(self._activity.paths)
        refuse = RefuseCall(
            session=self._duty["session"], text=text, overwrites=None if lasting else once
        )
        return _words(lasting or harms, self._tool.folder) if self._client.call(refuse) else ""

    def _harms(self, look: Look, risky: list[Effect]) -> list[_Harm]:
        if not (risky := [effect for effect in risky if effect.reaches(look.checkout)]):
            return []
        if look.checkout not in self._duty["look"]:
            look.take(quick=True)
        if look.is_busy and any(effect.verb != OVERWRITE for effect in risky):
            look.take(scan=True)
        elif _found(look, risky) or any(effect.takes == effects.STAGED for effect in risky):
            look.take()  # the user may have committed or staged something since
        return _found(look, risky)


def _found(look: Look, risky: list[Effect]) -> list[_Harm]:
    foreign = [edit for edit in look.edits if edit["is_foreign"]]
    return [(x, look, e) for x in risky for e in foreign if x.touches(look.checkout, e)]


def _words(harms: list[_Harm], folder: str) -> str:
    effect, look, _ = harms[0]
    by_author: dict[str, list[str]] = {}
    for _, _, edit in harms:
        by_author.setdefault(edit["who"], []).append(edit["path"])
    whose = "; ".join(f"{who}'s edits to {notices.files(p)}" for who, p in by_author.items())
    verb = "stage and so commit" if effect.verb == STAGE else effect.verb
    refused = f"Refused: this would {verb} another agent's uncommitted work ({whose})."
    if effect.verb == OVERWRITE:
        return (
            f"{refused} Read the file again and change only your part, or ask that agent. "
            "To overwrite it on purpose, repeat the same call."
        )
    return (
        f"{refused} {_safe_form(effect, look, folder)} If the user has asked for exactly this, "
        f"run the same command with {'='.join(ON_PURPOSE)} before it."
    )


def _safe_form(effect: Effect, look: Look, folder: str) -> str:
    if not effect.git:
        return "Remove only your own files, or ask that agent."
    foreign = {edit["path"] for edit in look.edits if edit["is_foreign"]}
    own = [e for e in look.edits if e["is_own"] and e["path"] not in foreign]
    if effect.verb == DISCARD:
        own = [edit for edit in own if edit["tracked"] != (effect.git == "clean")]
    paths = [os.path.relpath(os.path.join(look.checkout, edit["path"]), folder) for edit in own]
    is_short = 0 < len(paths) <= _OWN_FILES and all(map(str.isprintable, paths))
    form = "git clean -f -- {0}" if effect.git == "clean" else _SAFE_FORMS[effect.verb]
    files = shlex.join(paths) if is_short else "FILES"
    return f"Name only your own files, as in `{form.format(files)}`, or ask that agent."
