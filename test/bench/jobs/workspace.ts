// Worktrees and the sandbox.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { complete, completed, type Job, type Place, reach } from "./job.js";
import { code } from "./samples.mjs";

async function withChanges(place: Place) {
  const session = await place.open({ worktree: true });
  await complete(session, "hello");
  const { cwd } = await session.status();
  for (let file = 0; file < place.size; file++)
    writeFileSync(join(cwd, `src/file${file}.ts`), `// ${file}\n${code(80, session.name)}`);
  return reach(place, session);
}

async function discard({ system, name }: Place) {
  const session = await system.get(name);
  await session.discard();
  await session.close();
}

/** A new session's first turn. */
const starting = (option: string) => ({
  before: (place) => ({ name: place.newName() }),
  library: async (at) => complete(await at.system.session(at.name, { cwd: at.cwd, [option]: true }), "hello"),
  async http(at) {
    await at.http("PUT", `/v1/sessions/${at.name}`, { cwd: at.cwd, [option]: true });
    completed((await at.stream("POST", `/v1/sessions/${at.name}/turns`, { prompt: "hello" }, "outcome")).outcome);
  },
  command: (at) => at.holdfast("send", at.name, "--cwd", at.cwd, `--${option}`, "hello"),
  after: async (at) => (await at.system.get(at.name)).close(),
});

export const WORKSPACE: Job[] = [
  { label: "A first turn in a new worktree of {300} files", ...starting("worktree") },
  { label: "A first turn in a sandbox, beside {300} files", ...starting("sandbox") },
  {
    label: "`diff` of {10} changed files",
    first: withChanges,
    before: (place) => reach(place, place.session),
    library: (at) => at.session.diff(),
    http: (at) => at.http("GET", `${at.path}/diff`),
    command: (at) => at.holdfast("diff", at.name),
    chat: (at) => at.chat.say(at.room, "/diff"),
    last: discard,
  },
  {
    label: "`worktrees`, with {10} changed files",
    first: withChanges,
    library: (at) => at.system.list({ worktrees: true }),
    http: (at) => at.http("GET", "/v1/sessions?worktrees=true"),
    command: (at) => at.holdfast("worktrees"),
    last: discard,
  },
  {
    label: "`merge` of {10} changed files",
    before: withChanges,
    library: (at) => at.session.merge(),
    http: (at) => at.http("POST", `${at.path}/merge`, {}),
    command: (at) => at.holdfast("merge", at.name),
    after: (at) => at.session.close(),
  },
  {
    label: "`discard` with {10} changed files",
    before: withChanges,
    library: (at) => at.session.discard(),
    http: (at) => at.http("POST", `${at.path}/discard`),
    command: (at) => at.holdfast("discard", at.name),
    after: (at) => at.session.close(),
  },
];
