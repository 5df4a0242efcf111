export const Gossip = async ({ client, directory }) => {
  const command = (...words) => words.some((word) => process.argv.includes(word));
  const attended = !command("run");
  const oneAtATime = !command("run", "serve", "web", "acp"); // a terminal shows one session
  const sessions = new Map(); // those that are nobody's child, with their latest agent and model
  const parents = new Map(); // of subagents: the session that each works for
  const asked = new Map(); // open prompts, by id
  const halted = new Set();
  let current;

  const about = (id, more) => ({
    session_id: id,
    cwd: directory,
    model: sessions.get(id)?.model?.modelID,
    attended,
    ...more,
  });
  const owner = (id) => (parents.has(id) ? owner(parents.get(id)) : id);
  const acting = (id, more) => about(owner(id), { agent_id: parents.has(id) && id, ...more });
  const track = (type, { id, requestID, sessionID, permission, patterns, questions }) => {
    const tool_input = { questions, title: patterns?.join(" ") };
    if (type.endsWith(".asked")) asked.set(id, acting(sessionID, { tool_name: permission, tool_input }));
    else asked.delete(requestID);
    const next = [...asked.values()].find((each) => each.session_id === owner(sessionID));
    report(next ? "asks" : "answered", next ?? acting(sessionID));
  };
  const wake = (id, text) =>
    client.session.promptAsync({
      path: { id },
      body: { ...sessions.get(id), parts: [{ type: "text", text }] },
    });

  return {
    "chat.message": async ({ sessionID: id }, { message, parts }) => {
      const isNew = !sessions.has(id);
      const parent = isNew && (await client.session.get({ path: { id } })).data?.parentID;
      if (parent) return void parents.set(id, parent);
      sessions.set(id, { agent: message.agent, model: message.model });
      const starts = isNew || (oneAtATime && id !== current);
      current = id;
      const prompt = parts.map((part) => part.text ?? "").join("\n");
      const text = [
        starts && (await hook("start", about(id, { replaces: oneAtATime }))),
        await hook("prompt", about(id, { prompt })),
      ].findLast(Boolean);
      if (text) {
        const part = { id: `${parts.at(-1)?.id ?? "prt_"}g`, sessionID: id, messageID: message.id };
        parts.push({ ...part, type: "text", text, synthetic: true });
      }
    },
    "shell.env": async ({ sessionID }, { env }) => {
      if (sessionID) env.GOSSIP_OPENCODE_SESSION = sessionID;
    },
    "tool.execute.before": async ({ tool, sessionID }, { args }) => {
      if (tool.startsWith("gossip_")) args._session = sessionID;
      const refusal = await guard(acting(sessionID, { tool_name: tool, tool_input: args }));
      if (refusal) throw new Error(refusal);
    },
    "tool.execute.after": async ({ sessionID: id, tool, args }, result) => {
      if (!sessions.has(owner(id)) || !result) return;
      const tool_response = result.output ?? result.content;
      const text = await hook("tool", acting(id, { tool_name: tool, tool_input: args, tool_response }));
      if (text && result.content) result.content.push({ type: "text", text });
      else if (text) result.output += `\n\n${text}`;
    },
    event: async ({ event: { type, properties } }) => {
      const id = properties?.sessionID ?? properties?.info?.id;
      if (/^(permission|question)\.(asked|replied|rejected)$/.test(type)) track(type, properties);
      if (!sessions.has(id)) return;
      if (type === "session.idle") {
        // An interruption takes its prompts away, and sends no reply.
        for (const [requestID, { session_id }] of asked)
          if (session_id === id) track(type, { requestID, sessionID: id });
      }
      if (type === "session.error") halted.add(id);
      if (type === "session.deleted") await hook("end", about(id));
      if (type !== "session.idle" || !attended) return;
      const notice = await hook(halted.delete(id) ? "halted" : "stop", about(id));
      if (notice) await wake(id, notice);
      else wait(about(id), (text) => wake(id, text));
    },
  };
};
