"""Locking a secret under a passphrase. Both directions are slow on purpose."""

from gossip.protocol.cipher import Cipher, Entropy
from gossip.protocol.errors import Malformed, Refusal
from gossip.protocol.keys.secret import stretch

KEY_FILE = "local.key"  # in a home: the key to everything else there
_MARK = b"gossip argon2id 1\n"
_SALT_SIZE = 16


def is_locked(data: bytes) -> bool:
    return data.startswith(_MARK)


def lock(secret: bytes, passphrase: str, entropy: Entropy) -> bytes:
    salt = entropy(_SALT_SIZE)
    return _MARK + salt + Cipher(stretch(passphrase, salt), entropy).seal(secret)


def unlock(data: bytes, passphrase: str) -> bytes:
    rest = data.removeprefix(_MARK)
    try:
        return Cipher(stretch(passphrase, rest[:_SALT_SIZE]), bytes).open(rest[_SALT_SIZE:])
    except Malformed:
        raise Refusal("wrong passphrase") from None
