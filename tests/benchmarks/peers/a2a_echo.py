"""`serve` is an agent that echoes each task. `send COUNT` times that many, eight at once."""

import asyncio
import sys
import time

import uvicorn
from a2a import helpers, types
from a2a.client import ClientConfig, create_client
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore
from node import SIZE, say
from starlette.applications import Starlette

INTERFACE = {
    "url": "http://127.0.0.1:8900/",
    "protocol_binding": "JSONRPC",
    "protocol_version": "1.0",
}
CARD = types.AgentCard(name="echo", supported_interfaces=[INTERFACE])
DONE = types.TaskState.TASK_STATE_COMPLETED


class Echo(AgentExecutor):
    async def execute(self, context, queue):
        artifact = helpers.new_text_artifact("result", context.get_user_input())
        task = helpers.new_task(context.task_id, context.context_id, DONE, artifacts=[artifact])
        await queue.enqueue_event(task)

    async def cancel(self, context, queue):
        pass


async def serve():
    routes = create_jsonrpc_routes(DefaultRequestHandler(Echo(), InMemoryTaskStore(), CARD), "/")
    server = uvicorn.Server(uvicorn.Config(Starlette(routes=routes), port=8900, log_level="error"))
    serving = asyncio.create_task(server.serve())
    while not server.started:  # noqa: ASYNC110
        await asyncio.sleep(0.01)
    say(ready=True)
    await serving


async def send(count):
    async def one_lane(client):
        for _ in range(int(count) // 8):
            message = helpers.new_text_message("x" * SIZE, role=types.Role.ROLE_USER)
            async for answer in client.send_message(types.SendMessageRequest(message=message)):
                assert answer.task.status.state == DONE

    clients = [await create_client(CARD, ClientConfig(streaming=False)) for _ in range(8)]
    began = time.monotonic()
    await asyncio.gather(*map(one_lane, clients))
    say(seconds=time.monotonic() - began)


asyncio.run({"serve": serve, "send": send}[sys.argv[1]](*sys.argv[2:]))
