"""What people and agents touch. Nothing else imports this package."""

import sys

_excepthook = sys.excepthook


def _unless_interrupted(kind: type[BaseException], error: BaseException, _: object) -> None:
    if not isinstance(error, KeyboardInterrupt):
        _excepthook(kind, error, error.__traceback__)


# A short command spends most of its life importing, before `main` can catch a Ctrl-C.
sys.excepthook = _unless_interrupted
