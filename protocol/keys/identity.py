"""Identities: named Ed25519 keys. Authority belongs to the key; the name is only a label."""

import unicodedata

from nacl.exceptions import CryptoError
from nacl.signing import SigningKey, VerifyKey

from gossip.protocol.cipher import digest
from gossip.protocol.errors import Malformed

MAX_NAME = 48


class Identity:
    def __init__(self, name: str, seed: bytes) -> None:
        self.name, self.seed = name, seed
        self._signer = SigningKey(seed)
        self.key = bytes(self._signer.verify_key)
        self.fingerprint = fingerprint(self.key)

    def sign(self, purpose: str, data: bytes) -> bytes:
        """The purpose keeps a signature made for one use from passing for another."""
        return self._signer.sign(purpose.encode() + b"\0" + data).signature


def verify(key: bytes, purpose: str, data: bytes, signature: bytes) -> None:
    try:
        VerifyKey(key).verify(purpose.encode() + b"\0" + data, signature)
    except CryptoError, ValueError:
        raise Malformed("the signature does not match") from None


def fingerprint(key: bytes) -> str:
    return digest(key, 16).hex()


def _allowed(character: str) -> bool:
    return unicodedata.category(character)[0] in "LNM" or character in "._-"


def check_name(name: str) -> str:
    """A name in its normal form. It can hold nothing that a terminal or a shell would act on."""
    name = unicodedata.normalize("NFC", name)
    if not 0 < len(name) <= MAX_NAME or not name[0].isalnum() or not all(map(_allowed, name)):
        raise Malformed(
            f"{name[: MAX_NAME + 1]!r} cannot be a name: use up to {MAX_NAME} letters, digits, "
            "dots, dashes and underscores, starting with a letter or digit"
        )
    return name


def name_from(text: str, fallback: str) -> str:
    """The nearest valid name to some text, such as a user or folder name."""
    text = "".join(c if _allowed(c) else "-" for c in unicodedata.normalize("NFC", text))
    while text and not text[0].isalnum():
        text = text[1:]
    return text[:MAX_NAME].rstrip("-") or fallback
