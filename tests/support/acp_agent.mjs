// An agent on the official ACP SDK, whose folder is its argument. Words in a prompt script it.
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { Readable, Writable } from "node:stream";

const acp = await import(`${process.argv[2]}/dist/v1/stable/acp.js`);
const usage = { inputTokens: 100, cachedReadTokens: 40, outputTokens: 7, totalTokens: 147 };
let origin = "new";

async function act({ params: { sessionId, prompt }, client }) {
  const text = prompt[0].text;
  const update = (update) => client.notify("session/update", { sessionId, update });
  const say = (text) => update({ sessionUpdate: "agent_message_chunk", content: { type: "text", text } });
  const toolCall = { toolCallId: "1", title: "edit made", kind: "edit" };

  await update({ sessionUpdate: "plan", entries: [] });
  if (text.includes("«login»")) throw acp.RequestError.authRequired();
  if (text.includes("«edit»")) {
    await update({ sessionUpdate: "tool_call", ...toolCall });
    const kinds = ["allow_always", "allow_once", "reject_once"];
    const options = kinds.map((kind) => ({ kind, name: kind, optionId: kind }));
    const { outcome } = await client.request("session/request_permission", { sessionId, toolCall, options });
    if (outcome.optionId === "allow_once") writeFileSync("made", "");
    await update({ sessionUpdate: "tool_call_update", toolCallId: "1", status: "completed" });
  }
  if (text.includes("«hang»")) await new Promise(() => {});
  if (text.includes("«child»")) execFileSync("sh", ["-c", "sleep 3"]);
  await say(text.includes("«ask»") ? "QUESTION: Which colour?" : `${origin}: ${text}`);
  return { stopReason: "end_turn", usage };
}

acp
  .agent({ name: "scripted" })
  .onRequest("initialize", () => ({ protocolVersion: 1, agentCapabilities: { loadSession: true } }))
  .onRequest("session/new", () => ({ sessionId: "one" }))
  .onRequest("session/load", async ({ params: { sessionId }, client }) => {
    const replayed = { sessionUpdate: "agent_message_chunk", content: { type: "text", text: "OLD" } };
    await client.notify("session/update", { sessionId, update: replayed });
    origin = "resumed";
    return {};
  })
  .onRequest("session/prompt", async (request) => {
    await new Promise((go) => setTimeout(go, 200)); // a model takes a moment before any tool runs
    return act(request);
  })
  .onNotification("session/cancel", () => process.exit(0))
  .connect(acp.ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin)));
