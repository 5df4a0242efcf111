"""A scripted model, served in the streaming dialects of Anthropic, OpenAI (two) and Google.

A script is a function from a `Request` to an answer: text, `shell(…)`, `tool(…)`, `Refused`, or
None to drop the connection. It must go by what the request holds and not by order, since harnesses
also ask for titles.
"""

import itertools
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from attrs import field, frozen

from tests.support.processes import PATIENCE

_ids = itertools.count()
INPUT, CACHED, OUTPUT = 100, 40, 7  # the tokens of every reply; INPUT is those not cached
SHELLS = {  # each harness's tool, and its argument
    "Bash": "command",
    "exec_command": "cmd",
    "run_shell_command": "command",
    "bash": "command",
    "shell": "command",
}


@frozen
class Request:
    model: str
    turns: list  # of (role, text), where the role is "model", "tool" or "other"
    tools: list  # names
    body: dict = field(factory=dict, repr=False)
    time: float = field(factory=time.monotonic)

    def _since_model(self, role):
        fresh = itertools.takewhile(lambda turn: turn[0] != "model", reversed(self.turns))
        return "\n".join(text for said_by, text in reversed(list(fresh)) if said_by == role)

    @property
    def said(self):
        """What the user, the system and hooks have added since the model last spoke."""
        return self._since_model("other")

    @property
    def result(self):
        """What tools have returned since then."""
        return self._since_model("tool")

    def all(self, role):
        return "\n".join(text for said_by, text in self.turns if said_by == role)


@frozen
class _Call:
    name: str  # of a tool of gossip's MCP server; empty for the shell
    arguments: dict

    def resolve(self, tools):
        if not self.name:
            name = next(name for name in SHELLS if name in tools)
            return name, {SHELLS[name]: self.arguments["command"]}
        if "execute" in tools and self.name not in tools:  # opencode 2 calls MCP from scripts
            call = f"tools.gossip.{self.name}({json.dumps(self.arguments)})"
            return "execute", {"code": f"return await {call}"}
        if "prompt" in self.arguments and self.name in tools:  # the harness's own `task`
            return self.name, self.arguments
        endings = f"_{self.name}", f"-{self.name}"
        ours = (name for name in tools if "gossip" in name and name.endswith(endings))
        return next(ours, self.name), self.arguments


@frozen
class Refused:
    """An HTTP error. Each dialect's fields are in the one body."""

    status: int
    message: str
    kind: str = "error"
    headers: dict = field(factory=dict)
    more: dict = field(factory=dict)

    def body(self):
        error = {"type": self.kind, "code": self.status, "message": self.message}
        return json.dumps({"type": "error", "error": error | self.more}).encode()


def shell(command):
    return _Call("", {"command": command})


def tool(name, /, **arguments):
    return _Call(name, arguments)


def _text(content):
    if isinstance(content, list):
        return "\n".join(map(_text, content))
    if isinstance(content, dict):
        return _text(content.get("text") or content.get("content"))
    return content or ""


def _role(name):
    return {"assistant": "model", "model": "model", "tool": "tool"}.get(name, "other")


def _blocks(content):
    return content if isinstance(content, list) else [{"text": content}]


class _Anthropic:
    def read(self, body):
        turns = [
            (_role("tool" if block.get("type") == "tool_result" else m["role"]), _text(block))
            for m in body["messages"]
            for block in _blocks(m["content"])
        ]
        return turns, [tool["name"] for tool in body.get("tools", ())]

    def events(self, text, name, arguments):
        if name:
            block = {"type": "tool_use", "id": f"toolu_{next(_ids)}", "name": name, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
        else:
            block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": text}
        usage = {"input_tokens": INPUT, "cache_read_input_tokens": CACHED, "output_tokens": 1}
        message = {"id": f"msg_{next(_ids)}", "type": "message", "role": "assistant"}
        message |= {"model": "mock", "content": [], "usage": usage}
        stop = {"stop_reason": "tool_use" if name else "end_turn"}
        return [
            {"type": "message_start", "message": message},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": stop, "usage": {"output_tokens": OUTPUT}},
            {"type": "message_stop"},
        ]


class _Responses:
    def read(self, body):
        roles = {"function_call": "model", "function_call_output": "tool"}
        turns = [
            (roles.get(i.get("type")) or _role(i.get("role")), _text(i.get("output") or i))
            for i in body["input"]
        ]
        return turns, [tool.get("name", "") for tool in body.get("tools", ())]

    def events(self, text, name, arguments):
        item = {"type": "message", "role": "assistant", "id": f"msg_{next(_ids)}"}
        item["content"] = [{"type": "output_text", "text": text}]
        if name:
            item = {"type": "function_call", "call_id": f"call_{next(_ids)}", "name": name}
            item["arguments"] = json.dumps(arguments)
            namespace, dot, item["name"] = name.rpartition(".")
            item |= {} if name in SHELLS else {"namespace": namespace if dot else "mcp__gossip"}
        usage = {"input_tokens": INPUT + CACHED, "input_tokens_details": {"cached_tokens": CACHED}}
        usage |= {"output_tokens": OUTPUT, "total_tokens": INPUT + CACHED + OUTPUT}
        response = {"id": f"resp_{next(_ids)}"}
        return [
            {"type": "response.created", "response": response},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": response | {"usage": usage}},
        ]


class _Completions:
    def read(self, body):
        turns = [(_role(m["role"]), _text(m.get("content"))) for m in body["messages"]]
        return turns, [tool["function"]["name"] for tool in body.get("tools", ())]

    def events(self, text, name, arguments):
        function = {"name": name, "arguments": json.dumps(arguments)}
        call = {"index": 0, "id": f"call_{next(_ids)}", "type": "function", "function": function}
        delta = {"role": "assistant", **({"tool_calls": [call]} if name else {"content": text})}
        chunk = {"id": f"chat_{next(_ids)}", "object": "chat.completion.chunk", "model": "mock"}
        finish = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if name else "stop"}
        usage = {"prompt_tokens": INPUT + CACHED, "completion_tokens": OUTPUT}
        usage["prompt_tokens_details"] = {"cached_tokens": CACHED}
        first = chunk | {"choices": [{"index": 0, "delta": delta}]}
        return [first, chunk | {"choices": [finish], "usage": usage}]


class _Google:
    def read(self, body):
        turns = [
            ("tool", _text(list(part["functionResponse"]["response"].values())))
            if "functionResponse" in part
            else (_role(content["role"]), _text(part))
            for content in body["contents"]
            for part in content["parts"]
        ]
        groups = body.get("tools", ())
        return turns, [f["name"] for group in groups for f in group.get("functionDeclarations", ())]

    def events(self, text, name, arguments):
        part = {"functionCall": {"name": name, "args": arguments}} if name else {"text": text}
        content = {"role": "model", "parts": [part]}
        usage = {"promptTokenCount": INPUT + CACHED, "cachedContentTokenCount": CACHED}
        usage |= {"candidatesTokenCount": OUTPUT, "totalTokenCount": INPUT + CACHED + OUTPUT}
        candidate = {"content": content, "finishReason": "STOP"}
        return [{"candidates": [candidate], "usageMetadata": usage}]


_DIALECTS = {
    "/v1/messages": _Anthropic(),
    "/v1/responses": _Responses(),
    "/v1/chat/completions": _Completions(),
    ":streamGenerateContent": _Google(),
}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        data, path = self.rfile.read(int(self.headers["Content-Length"])), self.path.split("?")[0]
        dialect = next((d for ending, d in _DIALECTS.items() if path.endswith(ending)), None)
        if dialect is None:
            self.send_error(404)
            return
        body = json.loads(data)
        request = Request(body.get("model", "gemini"), *dialect.read(body), body)
        answer = self.server.answer(request) if request.tools else "A title"
        if answer is None:
            return
        if isinstance(answer, Refused):
            self._refuse(answer)
            return
        self.server.served.append(request)
        call = answer.resolve(request.tools) if isinstance(answer, _Call) else ("", {})
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in dialect.events("" if call[0] else answer, *call):
            label = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{label}data: {json.dumps(event)}\n\n".encode())

    def _refuse(self, refused):
        self.send_response(refused.status)
        for name, value in ({"Content-Type": "application/json"} | refused.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(refused.body())

    def log_message(self, *_):
        pass


class Model(ThreadingHTTPServer):
    """Serves on a socket that already listens, which may be in another network namespace."""

    def __init__(self, listener):
        super().__init__(listener.getsockname(), _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket, self.url = listener, f"http://127.0.0.1:{listener.getsockname()[1]}"
        self.script = lambda request: "OK"
        self.served = []  # the requests that cost tokens
        self.requests, self._changed = [], threading.Condition()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def answer(self, request):
        with self._changed:
            self.requests.append(request)
            self._changed.notify_all()
        return self.script(request)

    def saw(self, fits):
        """The first request that fits, once it has come."""
        with self._changed:
            found = self._changed.wait_for(lambda: next(filter(fits, self.requests), 0), PATIENCE)
        assert found, [(r.said[-300:], r.result[-300:]) for r in self.requests[-6:]]
        return found

    def close(self):
        self.shutdown()
        self.server_close()
