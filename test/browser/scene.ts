import { fileURLToPath } from "node:url";
import { stringify } from "smol-toml";
import { fakeAgent } from "../fakes/faulty-agent.js";

const text = (text: string) => [{ type: "content", content: { type: "text", text } }];
const tool = (toolCallId: string, fields: object) => ({
  update: { sessionUpdate: "tool_call", toolCallId, status: "completed", ...fields },
});
const cost = (amount: number) => ({
  update: { sessionUpdate: "usage_update", used: 31_000, size: 200_000, cost: { amount, currency: "USD" } },
});
const title = (title: string) => ({ update: { sessionUpdate: "session_info_update", title } });
const plan = (...statuses: string[]) => ({
  update: {
    sessionUpdate: "plan",
    entries: ["Find where the delay is chosen", "Add a cap", "Run the tests"].map((content, index) => ({
      ...{ content, priority: "medium" },
      status: statuses[index],
    })),
  },
});
const edit = (path: string, oldText: string, newText: string) => ({
  ...{ title: `Edit ${path}`, kind: "edit" },
  content: [{ type: "diff", path, oldText, newText }],
});
const END = { result: { stopReason: "end_turn" } };
const ONCE = ["allow_once", "reject_once"];

const ANSWER = `## The delay has a cap

It doubled without end, so a long outage left clients asleep for **hours**.

\`\`\`ts
export const delay = (tries: number) => Math.min(60_000, 250 * 2 ** tries); // at most a minute
\`\`\`

| Tries | Before | Now |
| --- | --: | --: |
| 5 | 8 s | 8 s |
| 16 | 4.6 h | 60 s |

- All 48 tests pass.
- \`retry.test.ts\` has a case for the cap.`;

/** By session: its prompt, and what the agent does. The first words of the prompts differ. */
const WORK = {
  "retry-cap": [
    "Cap the delay between retries",
    [
      ...[title("Cap the retry delay"), plan("completed", "completed", "completed"), { say: "I will look first." }],
      tool("1", { title: "Read src/retry.ts", kind: "read", rawInput: { path: "src/retry.ts" }, content: text("…") }),
      tool("2", edit("src/retry.ts", "  return 250 * 2 ** tries;\n", "  return Math.min(60_000, 250 * 2 ** tries);\n")),
      tool("3", { title: "npm test", kind: "execute", content: text("48 passed") }),
      ...[{ say: ANSWER }, cost(0.42)],
    ],
  ],
  release: [
    "Publish version 2.4",
    [
      ...[title("Publish 2.4"), cost(0.08), { say: "The build is ready." }],
      { ask: { title: "Push the tag", kind: "execute", rawInput: { command: "git push origin v2.4.0" }, kinds: ONCE } },
    ],
  ],
  migration: [
    "Move the orders table",
    [
      title("Split the orders table"),
      {
        elicit: {
          message: "Where should the migration run first?",
          requestedSchema: { properties: { to: { type: "string", title: "Target", enum: ["Staging", "Canary"] } } },
        },
      },
    ],
  ],
  "flaky-tests": [
    "Find the flaky test",
    [
      title("Find the flaky test"),
      cost(1.37),
      tool("1", { title: "npm test -- --repeat 50", status: "in_progress" }),
      { wait: "cancel" },
    ],
  ],
  changelog: ["Write the changelog", [{ say: "I will read the log." }, { stderr: "Out of memory\n" }, { exit: 1 }]],
  docs: ["Mend the broken links", [title("Mend broken links"), { say: "Three links were mended." }, cost(0.11)]],
};

const atWork = (title: string) => [tool("1", { title, status: "in_progress" }), { wait: "cancel" }];

/** The same for children, by their labels. */
const DELEGATED = {
  api: ["Port the API", [title("Port the API to Node 24"), cost(0.64), ...atWork("npm test -w api")]],
  web: ["Rebuild the site", [title("Rebuild the site"), cost(0.29), ...atWork("npm run build -w web")]],
  lock: ["Refresh the lockfile", [{ ask: { title: "Delete the lockfile", kind: "delete", kinds: ONCE } }]],
};

const CONDUCTOR = fileURLToPath(new URL("../fakes/conductor-agent.mjs", import.meta.url));

/** Has the session `upgrade` of a staged day start these children. */
export async function delegate(home, ...labels: (keyof typeof DELEGATED)[]) {
  for (const name of labels)
    await home.http.post("/v1/sessions/upgrade/turns", {
      prompt: `call spawn ${JSON.stringify({ name, agent: "coder", prompt: DELEGATED[name][0] })}`,
      session: { cwd: home.cwd, agent: "lead" },
      settings: { delegate: true },
    });
}

/** Configures and starts the daemon of `home`, and gives it the sessions of an ordinary day. */
export async function stageWorkingDay(home, options = {}) {
  const script = Object.values({ ...WORK, ...DELEGATED }).map(([prompt, steps]) => [
    `session/prompt ${prompt.split(" ")[0]}`,
    [...steps, END],
  ]);
  const coder = fakeAgent(home.root, Object.fromEntries(script)).options;
  const lead = { command: process.execPath, args: [CONDUCTOR] };
  home.configure(stringify({ agents: { coder, lead }, defaultAgent: "coder", ...options }));
  await home.serve();
  for (const [name, [prompt]] of Object.entries(WORK))
    await home.http.post(`/v1/sessions/${name}/turns`, { prompt, session: { cwd: home.cwd } });
}
