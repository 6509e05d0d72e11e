import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { startHost, temporaryDirectory } from "../session/setup.js";

const PERSON = [
  "user.name=Test",
  "user.email=test@example.invalid",
  "commit.gpgsign=false",
  "protocol.file.allow=always",
];

export const git = (cwd: string, ...args: string[]) =>
  execFileSync("git", [...PERSON.flatMap((it) => ["-c", it]), ...args], {
    cwd,
    encoding: "utf8",
    stdio: "pipe",
  }).trim();

export function write(directory: string, files: Record<string, string | Buffer>, mode?: number) {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(directory, name)), { recursive: true });
    writeFileSync(join(directory, name), content, { mode });
  }
}

export const read = (...path: string[]) => readFileSync(join(...path), "utf8");

export function commit(directory: string, files: Record<string, string>) {
  write(directory, files);
  git(directory, "add", "--", ...Object.keys(files));
  git(directory, "commit", "-qm", `Change ${Object.keys(files)}`);
}

export function newRepository(files = {}, directory = temporaryDirectory()) {
  git(directory, "init", "-q", "-b", "main", "--template=");
  commit(directory, { code: "old\n", "app/page": "page\n", ".gitignore": "*.log\nnode_modules\n", ...files });
  return directory;
}

/** A host and a repository. The agent does the deed that it was last given. Git takes real time. */
export async function withRepository(files = {}, options = (_repository: string) => ({})) {
  const repository = newRepository(files);
  const agent = { deed: (_cwd: string): unknown => undefined, prompts: [] };
  async function* run({ cwd, prompt }) {
    agent.prompts.push(prompt);
    await agent.deed(cwd);
    yield "Done.";
  }
  const host = await startHost({ stateDir: temporaryDirectory(), agents: { local: { run } }, ...options(repository) });
  const open = (name = "s", more = {}) => host.system.session(name, { cwd: repository, worktree: true, ...more });
  /** Runs a turn. Resolves to its outcome and the messages of its notices. */
  async function work(session, deed: typeof agent.deed = () => {}) {
    agent.deed = deed;
    const turn = await session.send("work");
    const events = [];
    for await (const event of turn) events.push(event);
    return {
      ...(await turn.outcome),
      events,
      notices: events.flatMap((it) => (it.type === "notice" ? it.message : [])),
    };
  }
  return {
    ...{ host, repository, agent, open, work },
    /** A session whose agent has done the deed. */
    async worked(deed?: typeof agent.deed, more = {}, name = "s") {
      const session = await open(name, more);
      const outcome = await work(session, deed);
      const { cwd, branch } = await session.status();
      return { session, outcome, cwd, branch };
    },
    branches: () => git(repository, "branch", "--list", "--format=%(refname:short)", "holdfast*"),
  };
}
