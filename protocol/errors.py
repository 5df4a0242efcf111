"""The two failures that are nobody's bug here."""


class Refusal(Exception):
    """The caller's request cannot be done. The message gives the cause and the remedy."""


class Malformed(Refusal):
    """Bytes or fields from outside are not what they claim to be."""
