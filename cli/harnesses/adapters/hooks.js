import { spawn } from "node:child_process";

function run(moment, payload, done) {
  const child = spawn(GOSSIP[0], [...GOSSIP.slice(1), "hook", HARNESS, moment]);
  const heard = { stdout: "", stderr: "" };
  for (const name in heard) child[name].on("data", (data) => (heard[name] += data));
  child.on("error", () => done({}));
  child.on("close", (status) => done({ status, ...heard }));
  child.stdin.on("error", () => {});
  child.stdin.end(JSON.stringify(payload));
  return child;
}

// Resolves to the notice, which is empty when there is no news or gossip is not there.
function hook(moment, payload) {
  return new Promise((resolve) =>
    run(moment, payload, ({ status, stdout }) =>
      resolve(status === 0 && stdout ? JSON.parse(stdout).notice : ""),
    ),
  );
}

// Resolves to the guard's refusal, if there is one. Only these tools can change files.
const GUARDED = new Set(["bash", "shell", "edit", "write", "apply_patch", "patch"]);
const guard = async (payload) => (GUARDED.has(payload.tool_name) ? hook("before", payload) : "");

// One after another, so that an answer cannot overtake its prompt.
let prompts = Promise.resolve();
const report = (moment, payload) => void (prompts = prompts.then(() => hook(moment, payload)));

// The supervisor dismisses this waiter when another takes its place or the session ends.
function wait(payload, wake) {
  if (!payload.attended) return;
  const child = run("wait", payload, ({ status, stderr }) => {
    if (status === 2 && stderr.startsWith("[gossip]")) wake(stderr.trim());
  });
  for (const handle of [child, child.stdout, child.stderr]) handle.unref?.();
}
