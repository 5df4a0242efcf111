// Prints opencode's own events. `opencode run` leaves out retries, subagents and a tool's start.
const WANTED = new Set(["session.status", "session.error", "message.part.updated"]);

export const GossipEvents = async () => ({
  event: async ({ event }) => {
    if (WANTED.has(event.type)) process.stdout.write(JSON.stringify(event) + "\n");
  },
});
