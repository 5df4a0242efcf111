// Prints opencode's own events. `opencode run` leaves out retries, subagents and a tool's start.
import { existsSync, readFileSync } from "node:fs";

const WANTED = new Set(["session.status", "session.error", "message.part.updated"]);
const listed = process.env.GOSSIP_KEYS; // a file that names the variables of its login
const KEYS = listed && existsSync(listed) ? readFileSync(listed, "utf8").split("\n") : [];

export const GossipEvents = async () => ({
  // The model's shell has no need of a provider's key.
  "shell.env": async (_, shell) => {
    for (const name of KEYS) shell.env[name] = "";
  },
  event: async ({ event }) => {
    if (WANTED.has(event.type)) process.stdout.write(JSON.stringify(event) + "\n");
  },
});
