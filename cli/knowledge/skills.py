"""Signed skills. One is read once, into memory, so what is verified is what gets written."""

import hashlib
import io
import os
import re
import shutil
import tempfile
import unicodedata
from collections.abc import Container, Iterator
from contextlib import suppress
from pathlib import Path

from attrs import evolve, frozen

from gossip.actors import files
from gossip.cli.context import Context
from gossip.cli.knowledge import render
from gossip.cli.knowledge.private_files import PrivateFiles
from gossip.protocol import codec, text
from gossip.protocol.control.operations.blobs import Content, File
from gossip.protocol.control.operations.chat import SendMessages
from gossip.protocol.control.operations.history import ShowEvent
from gossip.protocol.control.operations.signing import DescribeSigner, SignSkill
from gossip.protocol.errors import Malformed, Refusal
from gossip.protocol.keys.identity import name_from
from gossip.protocol.keys.records import MAX_FILES, Hashed, Manifest, Record
lazy from gossip.cli.actions.agent import each_sent
lazy from gossip.protocol.control.answers.signing import SharedSkill, SkillFile, SkillView

MANIFEST = "gossip-manifest.json"
SUFFIX = ".gossip-skill"
MAX_SIZE = 16 << 20
_MAX_DEPTH = 32
_APPLE_DOUBLE = b"\x00\x05\x16\x07"  # starts a `._NAME`, which holds the attributes of NAME
_TOO_LARGE = f"a skill is at most {MAX_FILES} files and folders, and {MAX_SIZE >> 20} MiB"

Contents = dict[str, bytes]  # by path, with the manifest


@frozen
class Skill:
    """One that matches its manifest."""

    record: Record
    manifest: Manifest
    contents: Contents


def _walk(root: Path, folder: Path, left_out: Container[Path]) -> Iterator[Path]:
    """All that is in a folder. A link within the skill counts as what it points to."""
    if len(folder.relative_to(root).parts) > _MAX_DEPTH:
        raise Refusal(f"{root} is over {_MAX_DEPTH} folders deep, or has a link that loops")
    for path in sorted(folder.iterdir()):
        if path == root / ".git" or path in left_out:
            continue
        if not Path(os.path.realpath(path)).is_relative_to(root):
            raise Refusal(f"{path} is a link that leaves the skill's folder; copy its target in")
        if not (path.is_dir() or path.is_file()):
            raise Refusal(f"{path} is a broken link, or no plain file; remove it")
        yield path
        if path.is_dir():
            yield from _walk(root, path, left_out)


def _read(root: Path, left_out: Container[Path] = ()) -> Contents:
    contents, room = {}, MAX_SIZE
    for count, path in enumerate(_walk(root, root, left_out)):
        if path.is_file():
            with path.open("rb") as file:
                data = file.read(room + 1)
            # macOS and Linux may spell one accented name in two ways.
            name = unicodedata.normalize("NFC", path.relative_to(root).as_posix())
            if name in contents:
                raise Refusal(f"two files in {root} are both called {name}; rename one")
            contents[name], room = data, room - len(data)
        if room < 0 or count > MAX_FILES:
            raise Refusal(f"{root} is too large: {_TOO_LARGE}")
    return contents


def _is_finders(path: str, data: bytes | None) -> bool:
    """macOS adds and rewrites these unasked. They are never signed, checked or installed."""
    name = path.rpartition("/")[2]
    is_double = name.startswith("._") and (data is None or data.startswith(_APPLE_DOUBLE))
    return name == ".DS_Store" or is_double


def _folder(context: Context, given: str) -> Path:
    if not given or not (root := Path(os.path.realpath(context.path(given)))).is_dir():
        raise Refusal(f"{given!r} is not a folder; give the one that holds SKILL.md")
    return root


def sign(context: Context, given: str) -> SkillView:
    root = _folder(context, given)
    hashed = {
        path: Hashed(hashlib.sha256(data).hexdigest(), os.access(root / path, os.X_OK))
        for path, data in _read(root, PrivateFiles(root)).items()
        if path != MANIFEST and not _is_finders(path, data)
    }
    if not hashed:
        raise Refusal(f"{given} is empty; a skill is a folder with a SKILL.md")
    manifest = Manifest(name_from(root.name, "skill"), hashed)
    files.replace(root / MANIFEST, [context.call(SignSkill(manifest=manifest))["record"].encode()])
    return load(context, given)[1]


def _match(contents: Contents, what: str) -> Skill:
    if MANIFEST not in contents:
        raise Refusal(f"{what} is not signed: it has no {MANIFEST}; see `gossip skill sign`")
    try:
        record = Record.read(contents[MANIFEST].decode("utf-8-sig", "replace"))
        manifest = record.open(Manifest)
    except Malformed as error:
        raise Refusal(f"the manifest of {what} is bad: {error}; get the skill again") from None
    contents = {path: data for path, data in contents.items() if not _is_finders(path, data)}
    signed = {p: h for p, h in manifest.files.items() if not _is_finders(p, contents.get(p))}
    manifest = evolve(manifest, files=signed)
    faults = [
        f"{fault}: {text.line(path, 200)}"
        for path in sorted((contents.keys() - {MANIFEST}) | manifest.files.keys())
        if (fault := _fault(contents.get(path), manifest.files.get(path)))
    ]
    if faults:
        more = len(faults) > 20 and f"and {len(faults) - 20} more"
        remedy = "get the skill again or, if the changes are yours, sign it again"
        raise Refusal(text.lines(f"{what} is not as it was signed", *faults[:20], more, remedy))
    return Skill(record, manifest, contents)


def _fault(data: bytes | None, hashed: Hashed | None) -> str:
    if data is None or hashed is None:
        return "missing" if hashed else "added"
    if hashlib.sha256(data).hexdigest() == hashed.sha256:
        return ""
    is_crlf = hashlib.sha256(data.replace(b"\r\n", b"\n")).hexdigest() == hashed.sha256
    return "changed (its line ends are now CRLF)" if is_crlf else "changed"


def _received(context: Context, id: str) -> Contents:
    attached = context.call(ShowEvent(id=id)).get("files", [])
    if not (bundles := [file for file in attached if file["name"].endswith(SUFFIX)]):
        raise Refusal(f"message {id} carries no skill")
    if bundles[0]["size"] > MAX_SIZE + (1 << 20):
        raise Refusal(f"that is too large: {_TOO_LARGE}")
    return codec.decode(Contents, b"".join(context.transfer.fetch(bundles[0]["blob"])))


def _read_signed(context: Context, root: Path) -> Contents:
    """Another's skill is read whole, so that nothing unsigned can hide in it."""
    with suppress(OSError, Malformed):  # `_read` and `_match` word these
        manifest = _read(root, set(root.iterdir()) - {root / MANIFEST}).get(MANIFEST, b"")
        record = Record.read(manifest.decode("utf-8-sig", "replace"))
        if context.call(DescribeSigner(record=record))["mine"]:
            return _read(root, PrivateFiles(root))
    return _read(root)


def load(context: Context, given: str) -> tuple[Skill, SkillView]:
    """From a folder or a message's id, if it is as it was signed and its publisher is trusted."""
    is_id = re.fullmatch("[0-9a-f]+", given) and not os.path.exists(context.path(given))
    contents = (
        _received(context, given) if is_id else _read_signed(context, _folder(context, given))
    )
    skill = _match(contents, f"the skill in message {given}" if is_id else given)
    signer = context.call(DescribeSigner(record=skill.record))
    if not signer["trusted"]:
        raise Refusal(render.untrusted(f"the skill {skill.manifest.name}", signer))
    listed: list[SkillFile] = [
        {"path": path, "size": len(contents[path]), "executable": hashed.executable}
        for path, hashed in skill.manifest.files.items()
    ]
    return skill, {"skill": skill.manifest.name, "files": listed, **signer}


def share(context: Context, given: str, peer: str | None) -> SharedSkill:
    skill, view = load(context, given)
    context.call(SendMessages(peer=peer, messages=[]))
    name = view["skill"] + SUFFIX
    blob = context.transfer.put(io.BytesIO(codec.encode(skill.contents)), name)
    message = Content(
        text=f"I have shared the skill {view['skill']}. If your user wants it, "
        "`gossip skill install ID`, with this message's id, shows what it would write.",
        files=[File(name=name, blob=blob)],
    )
    return {**view, **each_sent(context.call(SendMessages(peer=peer, messages=[message])))[0]}


def check_target(skill: Skill, target: Path) -> bool:
    """Whether it would replace a skill: only an untouched, earlier one of its publisher's."""
    if not os.path.lexists(target):
        return False
    remedy = "move it away, or choose another folder with --path"
    if target.is_symlink() or not target.is_dir() or os.path.lexists(target / ".git"):
        raise Refusal(f"{target} is in the way; {remedy}")
    try:
        old = _match(_read(target.resolve()), str(target)).record
    except Refusal:
        raise Refusal(f"{target} holds unsigned or changed files; {remedy}") from None
    if old.key != skill.record.key or old.issued > skill.record.issued:
        whose = "a later version" if old.key == skill.record.key else "another publisher's skill"
        raise Refusal(f"{target} holds {whose}; {remedy}")
    return True


def install(skill: Skill, target: Path) -> None:
    """It appears whole, by a rename."""
    target.parent.mkdir(parents=True, exist_ok=True)
    stage = Path(tempfile.mkdtemp(prefix=".gossip-", dir=target.parent))
    try:
        for name, data in skill.contents.items():
            path, hashed = stage / "new" / name, skill.manifest.files.get(name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(0o777 if hashed and hashed.executable else 0o666, exist_ok=False)
            path.write_bytes(data)
        if check_target(skill, target):
            target.rename(stage / "old")
        (stage / "new").rename(target)
    finally:
        shutil.rmtree(stage)
