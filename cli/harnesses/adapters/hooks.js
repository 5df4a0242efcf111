import { spawn } from "node:child_process";
import { createInterface } from "node:readline";

const start = (moment, options) => spawn(GOSSIP[0], [...GOSSIP.slice(1), "hook", HARNESS, moment], options);
const noticeIn = (output) => (output.startsWith("{") ? JSON.parse(output).notice : "");
const release = (child) => [child, ...child.stdio].forEach((handle) => handle?.unref?.());

function run(moment, payload, done) {
  const child = start(moment);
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
    run(moment, payload, ({ status, stdout }) => resolve(status === 0 ? noticeIn(stdout) : "")),
  );
}

// The hooks round a tool are frequent, so they go to a process that stays until its stdin closes.
const PATIENCE = 9000;
let spare; // one that is not answering anything

function startHelper() {
  const child = start("serve", { stdio: ["pipe", "pipe", "ignore"] });
  const helper = { child, hear() {} };
  const gone = () => {
    if (spare === helper) spare = undefined;
    helper.hear();
  };
  createInterface({ input: child.stdout }).on("line", (line) => helper.hear(line));
  child.on("error", gone).on("close", gone);
  child.stdin.on("error", () => {});
  release(child);
  return helper;
}

// Resolves as `hook` does. A helper that has died or is silent holds up no tool.
async function served(moment, payload) {
  const helper = spare ?? startHelper();
  spare = undefined;
  const { promise, resolve } = Promise.withResolvers();
  const timer = setTimeout(resolve, PATIENCE);
  helper.hear = resolve;
  helper.child.stdin.write(`${JSON.stringify({ ...payload, moment })}\n`);
  const line = await promise;
  clearTimeout(timer);
  if (line === undefined || spare) helper.child.kill("SIGKILL");
  else spare = helper;
  return noticeIn(line ?? "");
}

const dismiss = () => spare?.child.kill();

// Resolves to the guard's refusal, if there is one. Only these tools can change files.
const GUARDED = new Set(["bash", "shell", "edit", "write", "apply_patch", "patch"]);
const guard = async (payload) => (GUARDED.has(payload.tool_name) ? served("before", payload) : "");

// One after another, so that an answer cannot overtake its prompt.
let prompts = Promise.resolve();
const report = (moment, payload) => void (prompts = prompts.then(() => hook(moment, payload)));

// The supervisor dismisses this waiter when another takes its place or the session ends.
function wait(payload, wake) {
  if (!payload.attended) return;
  const child = run("wait", payload, ({ status, stderr }) => {
    if (status === 2 && stderr.startsWith("[gossip]")) wake(stderr.trim());
  });
  release(child);
}
