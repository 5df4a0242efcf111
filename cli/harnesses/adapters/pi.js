export default function (pi) {
  let live = true; // pi loads its extensions afresh for each session
  const about = (context, more) => ({
    session_id: context.sessionManager.getSessionId(),
    cwd: context.cwd,
    model: context.model?.id,
    attended: context.mode === "tui" || context.mode === "rpc",
    ...more,
  });
  const message = (content) => ({ customType: "gossip", content, display: true });
  const wake = (notice) =>
    live && pi.sendMessage(message(notice), { triggerTurn: true, deliverAs: "steer" });

  pi.on("session_start", async (event, context) => {
    const notice = await hook("start", about(context, { replaces: event.reason !== "startup" }));
    if (notice) pi.sendMessage(message(notice));
    wait(about(context), wake);
  });
  pi.on("session_compact", async (_, context) => {
    const notice = await hook("start", about(context, { source: "compact" }));
    if (notice) pi.sendMessage(message(notice));
  });
  pi.on("before_agent_start", async (event, context) => {
    const prompt = event.prompt ?? "[gossip]"; // no extension's message is the user's prompt
    const notice = await hook("prompt", about(context, { prompt }));
    if (notice) return { message: message(notice) };
  });
  pi.on("tool_call", async ({ toolName: tool_name, input: tool_input }, context) => {
    const reason = await guard(about(context, { tool_name, tool_input }));
    if (reason) return { block: true, reason };
  });
  pi.on("ui_prompt_start", ({ kind, title }, context) => {
    const asked = kind === "confirm" ? { tool_name: title ?? kind } : { question: title ?? kind };
    report("asks", about(context, asked));
  });
  pi.on("ui_prompt_end", (_, context) => report("answered", about(context)));
  pi.on("tool_result", async (event, context) => {
    const { toolName: tool_name, input: tool_input, content: tool_response } = event;
    const notice = await served("tool", about(context, { tool_name, tool_input, tool_response }));
    if (notice) pi.sendMessage(message(notice), { deliverAs: "steer" });
  });
  pi.on("agent_end", async (event, context) => {
    const halted = ["aborted", "error"].includes(event.messages.at(-1)?.stopReason);
    const notice = await hook(halted ? "halted" : "stop", about(context));
    if (notice) pi.sendMessage(message(notice), { triggerTurn: true, deliverAs: "followUp" });
    else wait(about(context), wake);
  });
  pi.on("session_shutdown", async (_, context) => {
    live = false;
    dismiss();
    await hook("end", about(context));
  });
}
