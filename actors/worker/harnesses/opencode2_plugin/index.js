// Prints what `opencode run` leaves out, a short line for each. It also gives the model the project's
// instructions, and keeps a provider's key from its shell.
import { existsSync, readFileSync } from "node:fs";

const listed = process.env.GOSSIP_KEYS; // a file that names the variables of its login
const KEYS = listed && existsSync(listed) ? readFileSync(listed, "utf8").split("\n") : [];
const WANTED = /^session\.(execution\.started|tool\.(success|failed)|step\.ended|retry\.scheduled)$/;
const FIELDS = ["sessionID", "assistantMessageID", "id", "cost", "tokens", "at", "error"];

const short = (_, value) => (typeof value === "string" ? value.slice(0, 500) : value);
const print = (line) => process.stderr.write(JSON.stringify(line, short) + "\n");

export default {
  id: "gossip-events",
  async setup({ options, session, shell, tool, event }) {
    const parts = options.instructions.map((path) => ({ type: "text", text: readFileSync(path, "utf8") }));
    await session.hook("context", ({ system }) => void system.push(...parts));
    await shell.hook("create.before", ({ env }) => KEYS.forEach((name) => (env[name] = "")));
    await tool.hook("execute.before", ({ id, tool, input }) => void print({ type: "tool", id, tool, input }));
    const listen = async () => {
      for await (const { type, data } of event.subscribe())
        if (WANTED.test(type)) print({ type, ...Object.fromEntries(FIELDS.map((key) => [key, data[key]])) });
    };
    listen().catch(console.error);
  },
};
