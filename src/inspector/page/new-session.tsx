import type { Overview } from "../../../actors/observe/api.js";
import type { SessionStatus } from "../../../machines/session/status.js";
import { useAction } from "./action.js";
import { get, post, Refusal, route } from "./client.js";
import { linkTo } from "./hooks.js";
import { useKept } from "./kept.js";

const focus = (input: HTMLElement | null) => input?.focus();

export function NewSession({ overview: { agents, sessions }, started }: { overview: Overview; started(): void }) {
  // Another session's worktree is no place to start one.
  const directories = [...new Set(sessions.map(({ cwd, worktree }) => worktree?.source ?? cwd))];
  const blank = { name: "", agent: agents[0] ?? "", cwd: directories[0] ?? "", prompt: "", worktree: false };
  const [form, setForm] = useKept("new session", blank);
  const { run } = useAction();
  const field = (name: "name" | "agent" | "cwd" | "prompt") => ({
    value: form[name],
    onInput: ({ currentTarget }: { currentTarget: { value: string } }) =>
      setForm({ ...form, [name]: currentTarget.value }),
  });
  async function start() {
    const { name, agent, cwd, prompt, worktree } = form;
    const path = route`/v1/sessions/${name.trim()}`;
    // The prompt would go into a conversation that the person does not have in mind.
    if (await get(path).catch(() => undefined)) throw new Refusal(`There is a session named ${name} already.`, 409);
    const { id }: SessionStatus = await (
      await post(path, { agent, cwd: cwd.trim(), ...(worktree && { worktree }) }, "PUT")
    ).json();
    if (prompt.trim()) await post(`${path}/turns`, { prompt });
    setForm({ ...form, name: "", prompt: "" });
    started();
    location.assign(linkTo("sessions", id));
  }
  return (
    <form class="card new" aria-label="New session" onSubmit={(event) => [event.preventDefault(), run(start)]}>
      <label>
        Name <input required ref={focus} {...field("name")} />
      </label>
      <label>
        Agent
        <select {...field("agent")}>
          {agents.map((agent) => (
            <option key={agent}>{agent}</option>
          ))}
        </select>
      </label>
      <label>
        Directory <input required list="directories" placeholder="~/work/app" {...field("cwd")} />
      </label>
      <datalist id="directories">
        {directories.map((directory) => (
          <option key={directory} value={directory} />
        ))}
      </datalist>
      <label class="whole">
        First prompt <textarea rows={3} {...field("prompt")} />
      </label>
      <div class="buttons">
        <label class="choice">
          <input
            type="checkbox"
            checked={form.worktree}
            onClick={() => setForm({ ...form, worktree: !form.worktree })}
          />{" "}
          In a worktree of its own
        </label>
        <button type="submit" class="primary">
          Start
        </button>
      </div>
    </form>
  );
}
