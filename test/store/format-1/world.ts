/** The agent, platform and options that the format 1 stores were written with, and that they are opened with. */
export function createWorld(cwd: string, hooks = {}) {
  const [prompts, posts] = [[], []];
  const world = { prompts, posts, link: undefined, cursors: undefined };

  async function* run(turn) {
    const { prompt, history, content, model } = turn;
    prompts.push({ prompt, model, history: history.map(({ prompt }) => prompt), blocks: content.length });
    yield { type: "thought", text: "Thinking." };
    yield { type: "tool", id: "t1", title: "Read notes.md", kind: "read", status: "completed" };
    yield `echo ${prompt}`;
    await hooks.answering?.(turn);
  }

  const adapter = {
    traits: { textLimit: 4000 },
    async connect(link) {
      world.cursors = await link.identify({ id: "bot" });
      link.connected();
      world.link = link;
      await new Promise((resolve) => link.signal.addEventListener("abort", resolve));
    },
    async send({ chat }, { text }) {
      hooks.sending?.(text);
      return `post-${posts.push({ chat, text })}`;
    },
    async download() {
      await hooks.downloading?.();
      return [Buffer.from("notes")];
    },
  };

  const options = {
    agents: { coder: { run } },
    sessions: { ops: { cwd } },
    platforms: { phone: { adapter, allow: ["owner"], pace: 0, cwd } },
    schedules: { nightly: { at: "2200-01-01T00:00:00Z", prompt: "audit", cwd, access: "read-only" } },
    retention: "70000d",
    timeouts: { drain: 0 },
  };

  const say = (chat: string, id: string, text: string, attachments = []) =>
    world.link.receive([{ type: "message", id, chat, text, attachments, direct: true, sender: { id: "owner" } }], {
      offset: id,
    });

  return Object.assign(world, { options, say });
}
