"""The MCP server on stdio."""

import gc
import json
from contextlib import aclosing, suppress
from typing import Any, cast

import trio
from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.shared.exceptions import MCPError

from gossip.actors.client import caller
from gossip.cli.mcp.arguments import Help, invocation
from gossip.cli.mcp.hooks import Hooks
from gossip.cli.mcp.runner import Runner
from gossip.cli.mcp.tools import INSTRUCTIONS, TOOLS, Tool
from gossip.cli.mcp.wire import Wire
from gossip.cli.mcp.wording import for_tools
from gossip.cli.mcp.workspace import Workspace
from gossip.protocol import text
from gossip.protocol.control.hooks import HOOK_TOOL
from gossip.protocol.control.wire import VERSION
from gossip.protocol.errors import Refusal, Usage

_BY_NAME = frozendict({tool.name: tool for tool in TOOLS})


def _declared(tool: Tool) -> types.Tool:
    if tool.read_only:
        hints = types.ToolAnnotations(read_only_hint=True)
    else:
        hints = types.ToolAnnotations(destructive_hint=tool.destructive)
    return types.Tool(
        name=tool.name, description=tool.description, input_schema=tool.schema(), annotations=hints
    )


def _result(output: str, failed: bool = False) -> types.CallToolResult:
    """Text alone: harnesses would show a model structured content in its place, at more cost."""
    content = types.TextContent(type="text", text=output.encode(errors="replace").decode())
    return types.CallToolResult(content=[content], is_error=failed)


async def _list(_: object, __: object) -> types.ListToolsResult:
    return types.ListToolsResult(tools=[_declared(tool) for tool in TOOLS])


async def _serve(
    runner: Runner, hooks: Hooks, workspace: Workspace, identity: str | None, gossip: str | None
) -> None:
    async def call(
        request: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        hello, meta, given = (
            request.session.client_params,
            request.meta or {},
            params.arguments or {},
        )
        client = hello.client_info.name if hello else ""
        if (
            params.name == HOOK_TOOL
            and (output := await hooks.run(client, meta, given)) is not None
        ):
            return _result(output)
        if not (tool := _BY_NAME.get(params.name)):
            complaint = f"there is no such tool; choose one of: {', '.join(_BY_NAME)}"
            raise MCPError(types.INVALID_PARAMS, complaint)
        if question := await workspace.update(request, params, anew=not tool.routine):
            return question
        try:
            asked = invocation(tool, given)
            who = caller.of_tool(
                client,
                meta,
                asked.session_id,
                asked.args.identity or identity,
                asked.args.gossip or gossip,
            )
            return _result(await runner.run(request.request_id, tool, asked, who, workspace.folder))
        except Help as usage:
            return _result(for_tools(str(usage)))
        except (Refusal, Usage) as error:
            return _result(text.escape(for_tools(str(error))), failed=True)

    async def on_written(line: str) -> None:
        if runner.has_loans and "method" not in (message := json.loads(line)):
            await runner.settle(message.get("id"), delivered="result" in message)

    server = Server(
        "gossip", version=VERSION, instructions=INSTRUCTIONS, on_list_tools=_list, on_call_tool=call
    )
    server.middleware.clear()  # tracing, which costs each call time and has no exporter
    async with aclosing(Wire(on_written)) as wire:
        file = cast(Any, wire)  # it has all of a file that `stdio_server` uses
        while True:
            async with stdio_server(file, file) as (requests, responses):
                await server.run(requests, responses, server.create_initialization_options())
            if not wire.has_more:
                return


def serve(home: str, workspace: str, identity: str | None, gossip: str | None) -> None:
    """`identity` and `gossip` apply to the calls that name none."""
    gc.freeze()
    # The client has gone. What it was not given stays unread.
    with suppress(trio.BrokenResourceError, KeyboardInterrupt):
        trio.run(_serve, Runner(home), Hooks(home), Workspace(workspace), identity, gossip)
