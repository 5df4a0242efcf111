// One file serves opencode 1, which calls `server`, and opencode 2, which calls `setup`.
export default { id: "gossip", server, setup };

// What both need: the sessions of one folder, and the hooks that their moments run.
function follow({ directory, attended, oneAtATime, parentOf, wake }) {
  const models = new Map(); // of the sessions that are nobody's child
  const parents = new Map(); // of subagents: the session that each works for
  const asked = new Map(); // open prompts, by id
  let current;

  const about = (id, more) => ({ session_id: id, cwd: directory, model: models.get(id), attended, ...more });
  const owner = (id) => (parents.has(id) ? owner(parents.get(id)) : id);
  const acting = (id, more) => about(owner(id), { agent_id: parents.has(id) && id, ...more });
  const isOurs = (id) => models.has(owner(id));
  const reportOpen = (id) => {
    const next = [...asked.values()].find((each) => each.session_id === owner(id));
    report(next ? "asks" : "answered", next ?? acting(id));
  };

  return {
    async prompt(id, prompt, model) {
      const isNew = !models.has(id);
      const parent = isNew && (await parentOf(id));
      if (parent) return void parents.set(id, parent);
      models.set(id, model ?? models.get(id));
      const starts = isNew || (oneAtATime && id !== current);
      current = id;
      return [
        starts && (await hook("start", about(id, { replaces: oneAtATime }))),
        await hook("prompt", about(id, { prompt })),
      ].findLast(Boolean);
    },
    uses(id, model) {
      if (models.has(id)) models.set(id, model);
    },
    async before(id, tool_name, tool_input) {
      const refusal = await guard(acting(id, { tool_name, tool_input }));
      if (refusal) throw new Error(refusal);
    },
    after: async (id, tool_name, tool_input, tool_response) =>
      isOurs(id) && served("tool", acting(id, { tool_name, tool_input, tool_response })),
    asks(id, request, tool_name, tool_input) {
      if (!isOurs(id)) return;
      asked.set(request, acting(id, { tool_name, tool_input }));
      reportOpen(id);
    },
    answered(id, request) {
      if (asked.delete(request)) reportOpen(id);
    },
    // Resolves to the notice with which the turn should go on.
    stop: async (id, moment) => models.has(id) && attended && hook(moment, about(id)),
    rest(id) {
      // An interruption takes its prompts away, and sends no reply.
      for (const [request, { session_id }] of asked) if (session_id === id) this.answered(id, request);
      if (models.has(id)) wait(about(id), (text) => wake(id, text));
    },
    end: async (id) => models.has(id) && hook("end", about(id)),
  };
}

async function server({ client, directory }) {
  const command = (...words) => words.some((word) => process.argv.includes(word));
  const choices = new Map(); // each session's latest agent and model
  const halted = new Set();
  const wake = (id, text) =>
    client.session.promptAsync({ path: { id }, body: { ...choices.get(id), parts: [{ type: "text", text }] } });
  const sessions = follow({
    directory,
    attended: !command("run"),
    oneAtATime: !command("run", "serve", "web", "acp"), // a terminal shows one session
    parentOf: async (id) => (await client.session.get({ path: { id } })).data?.parentID,
    wake,
  });

  return {
    "chat.message": async ({ sessionID: id }, { message, parts }) => {
      choices.set(id, { agent: message.agent, model: message.model });
      const prompt = parts.map((part) => part.text ?? "").join("\n");
      const text = await sessions.prompt(id, prompt, message.model?.modelID);
      if (text) {
        const part = { id: `${parts.at(-1)?.id ?? "prt_"}g`, sessionID: id, messageID: message.id };
        parts.push({ ...part, type: "text", text, synthetic: true });
      }
    },
    "shell.env": async ({ sessionID }, { env }) => {
      if (sessionID) env.OPENCODE_SESSION_ID = sessionID; // as opencode 2 does by itself
    },
    "tool.execute.before": async ({ tool, sessionID }, { args }) => {
      if (tool.startsWith("gossip_")) args._session = sessionID;
      await sessions.before(sessionID, tool, args);
    },
    "tool.execute.after": async ({ sessionID, tool, args }, result) => {
      const text = result && (await sessions.after(sessionID, tool, args, result.output ?? result.content));
      if (text && result.content) result.content.push({ type: "text", text });
      else if (text) result.output += `\n\n${text}`;
    },
    event: async ({ event: { type, properties: data } }) => {
      const id = data?.sessionID ?? data?.info?.id;
      if (/^(permission|question)\.asked$/.test(type))
        sessions.asks(id, data.id, data.permission, { questions: data.questions, title: data.patterns?.join(" ") });
      if (/^(permission|question)\.(replied|rejected)$/.test(type)) sessions.answered(id, data.requestID);
      if (type === "session.error") halted.add(id);
      if (type === "session.deleted") await sessions.end(id);
      if (type !== "session.idle") return;
      const notice = await sessions.stop(id, halted.delete(id) ? "halted" : "stop");
      if (notice) await wake(id, notice);
      else sessions.rest(id);
    },
  };
}

async function setup({ app, location, session, tool, event }) {
  if (!(parseInt(app?.version) >= 2)) return; // the last releases of opencode 1 call this too
  const tell = (sessionID, text, resume = false) => text && session.synthetic({ sessionID, text, resume });
  const sessions = follow({
    directory: location.directory,
    // This runs in a server. The supervisor finds each session's client, and so knows better.
    attended: true,
    oneAtATime: true,
    parentOf: async (sessionID) => (await session.get({ sessionID })).parentID,
    wake: (sessionID, text) => session.prompt({ sessionID, text }),
  });

  await session.hook("prompt", async ({ sessionID: id, prompt }) => {
    const text = await sessions.prompt(id, prompt.text);
    if (text && !prompt.text.includes(text)) await tell(id, text);
  });
  await session.hook("experimental.idle", async ({ sessionID: id }) => {
    await tell(id, await sessions.stop(id, "stop"), true);
  });
  await tool.hook("execute.before", (call) => sessions.before(call.sessionID, call.tool, call.input));
  await tool.hook("execute.after", async ({ sessionID: id, tool, input, result }) => {
    // `execute` runs a script, whose own calls have each come here already.
    if (tool !== "execute") await tell(id, await sessions.after(id, tool, input, result?.content));
  });

  const unloading = new AbortController();
  const listen = async () => {
    for await (const { type, data } of event.subscribe({ signal: unloading.signal })) {
      const id = data?.sessionID ?? data?.form?.sessionID;
      if (type === "permission.asked") sessions.asks(id, data.id, data.action, { title: data.resources.join(" ") });
      if (type === "form.created") sessions.asks(id, data.form.id, "question", { questions: [{ question: data.form.title }] });
      if (/^(permission|form)\.(replied|cancelled)$/.test(type)) sessions.answered(id, data.requestID ?? data.id);
      if (type === "session.step.started") sessions.uses(id, data.model?.id);
      if (type === "session.deleted") await sessions.end(id);
      if (/^session\.execution\.(failed|interrupted)$/.test(type)) await sessions.stop(id, "halted");
      if (/^session\.execution\.(succeeded|failed|interrupted)$/.test(type)) sessions.rest(id);
    }
  };
  listen().catch((error) => unloading.signal.aborted || console.error("gossip:", error));
  return () => {
    unloading.abort();
    dismiss();
  };
}
