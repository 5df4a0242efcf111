"""The `Agent` that a command acts through."""

import io
lazy from collections.abc import Callable, Sequence
lazy from typing import Any

from gossip.cli.actions.agent import Agent
lazy from gossip.actors.client.transfer import Transfer
lazy from gossip.cli.actions.agent import PathLike, Text
lazy from gossip.protocol.control.answers.tasks import TaskView
lazy from gossip.protocol.control.operation import Operation
lazy from gossip.protocol.control.operations.blobs import Content


class CommandAgent(Agent):
    """A command's mail is read only once its output is written, and its output is kept short."""

    def __init__(self, transfer: Transfer, call: Callable[[Any], Any]) -> None:
        super().__init__(transfer)
        self._contexts_call = call

    def _call[R](self, request: Operation[R]) -> R:
        answer: R = self._contexts_call(request)
        return answer

    def _content[R](self, text: Text, attach: Sequence[PathLike], check: Operation[R]) -> Content:
        assert isinstance(text, io.BufferedIOBase)
        with text:  # the command opened it
            return super()._content(text, attach, check)

    def _whole_if_cut(self, task: TaskView) -> TaskView:
        return task
