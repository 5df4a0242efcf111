"""A stand-in for Claude Code, Codex or Gemini CLI, with a shell script in place of the model.

It speaks just enough of that harness's events. The script gets the prompt on stdin, and its stdout
is the last message. Each turn reports `TOKENS` of output.
"""

import json
import shlex
import subprocess
import sys

TOKENS = 10
_VERSIONS = {"claude": "2.0.0", "codex": "0.1.0", "gemini": "0.1.0"}


def install(folder, harness, script):
    """The program holds all that it needs, so that it also runs in a sandbox."""
    with open(__file__) as source:
        command = shlex.join([sys.executable, "-ISc", source.read(), harness, script])
    (folder / harness).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    (folder / harness).chmod(0o755)


def _say(event):
    print(json.dumps(event), flush=True)


def _think(script, prompt):
    done = subprocess.run(["sh", "-c", script], input=prompt, text=True, stdout=subprocess.PIPE)
    return sys.exit(done.returncode) if done.returncode else done.stdout


def _claude(script):
    prompt = json.loads(input())["message"]["content"]
    _say({"type": "system", "subtype": "init", "session_id": "1"})
    used = {"fake": {"outputTokens": TOKENS, "costUSD": 0.01}}
    said = _think(script, prompt)
    _say({"type": "result", "result": said, "model_usage_since_last_result": used})


def _gemini(script):
    _say({"type": "init", "session_id": "1"})
    _say({"type": "message", "role": "assistant", "content": _think(script, sys.stdin.read())})
    _say({"type": "result", "status": "success", "stats": {"total_tokens": TOKENS}})


def _codex(script):
    def tell(method, **params):
        _say({"method": method, "params": {"threadId": "1", "turnId": "1", **params}})

    for request in map(json.loads, sys.stdin):
        if "id" in request:
            _say({"id": request["id"], "result": {"thread": {"id": "1"}}})
        if request["method"] == "turn/start":
            tell("turn/started", turn={"id": "1"})
            said = _think(script, request["params"]["input"][0]["text"])
            tell("item/completed", item={"type": "agentMessage", "text": said})
            used = {"last": {"outputTokens": TOKENS}, "total": {}}
            tell("thread/tokenUsage/updated", tokenUsage=used)
            tell("turn/completed", turn={"status": "completed"})


if __name__ == "__main__":
    harness, script, *words = sys.argv[1:]
    if "--version" in words:
        print(_VERSIONS[harness])
    else:
        {"claude": _claude, "codex": _codex, "gemini": _gemini}[harness](script)
