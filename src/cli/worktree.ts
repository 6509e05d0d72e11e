import { styleText } from "node:util";
import type { SessionStatus, SessionSummary } from "../../machines/session/status.js";
import type { Diff, DiffOptions, Merge, MergeOptions } from "../../machines/workspace/changes.js";
import { statOf, totalOf } from "../../machines/workspace/wording.js";
import { call, open, pages, route, withQuery } from "./client.js";
import { CliError, codeOf, ignoring } from "./failure.js";
import { inert, inertLine, type JsonFlag, note, print, printPages, shellWord, table, write } from "./output.js";
import { readLine } from "./send/read-line.js";
import { withDaemon } from "./send/reconnect.js";
import { follow } from "./send/send.js";

const withWorktrees = () => pages<SessionSummary>("/v1/sessions", { worktrees: true });

/** The open session of that name, or else the closed one whose worktree is kept. With `isStrict`, only if they are not both. */
async function find(name: string, isStrict = false): Promise<SessionSummary> {
  const named = await withDaemon(() => call<SessionStatus>("GET", route`/v1/sessions/${name}`)).catch(
    ignoring("not_found"),
  );
  if (named && !isStrict) return named;
  const found: SessionSummary[] = [];
  for await (const page of withWorktrees()) found.push(...page.filter((it) => it.name === name));
  const [only = named, another] = found;
  if (!only) {
    const problem = `No open session and no kept worktree is named ${name}. See \`holdfast worktrees\`.`;
    throw new CliError("not_found", problem);
  }
  if (!another) return only;
  const choices = found.map(({ id, branch, state }) => `${id} (${branch}, ${state})`).join(", ");
  throw new CliError("identity_ambiguous", `Several sessions named ${name} have a worktree. Give one's id: ${choices}`);
}

const COLOURS = { "+": "green", "-": "red", "@": "cyan", d: "bold" } as const;

const coloured = (patch: string) =>
  inert(patch).replace(/^(?:[-+]|@@|diff --git ).*/gm, (line) => styleText(COLOURS[line[0] as "+"], line));

export async function diff(name: string, { stat, ...flags }: JsonFlag & DiffOptions) {
  const found = await call<Diff>("GET", withQuery(route`/v1/sessions/${(await find(name)).id}/diff`, { stat }));
  if (flags.json) return print(flags, found, String);
  const { files, patch, notes } = found;
  if (files.length === 0) note(totalOf(files));
  else if (stat) await write(`${table(files.map(statOf))}\n${totalOf(files)}\n`);
  else if (process.stdout.isTTY && process.stdout.hasColors()) process.stdout.write(coloured(patch));
  else await write(patch);
  for (const text of notes) note(text);
}

export async function merge(name: string, { json, ...options }: JsonFlag & MergeOptions) {
  const found = await find(name);
  const session = route`/v1/sessions/${found.id}`;
  const ask = (more?: MergeOptions) => call<Merge>("POST", `${session}/merge`, { ...options, ...more });
  const result = await ask().catch(async (error) => {
    const isOffered = codeOf(error) === "merge_conflict" && error.message.includes("--resolve");
    if (!isOffered || json || !process.stdin.isTTY || !process.stderr.isTTY) throw error;
    note(error.message);
    const answer = await readLine("Do that now? [y/N] ", new AbortController().signal);
    if (!/^y(es)?$/i.test(answer?.trim() ?? "")) throw new CliError("merge_conflict", "Nothing was changed.");
    return ask({ resolve: true });
  });
  if (json) return print({ json }, result, String);
  const { into } = result;
  if (result.state !== "resolving") {
    const merged = `Merged ${found.name} into ${into}, which is now at ${result.commit.slice(0, 10)}.`;
    await write(`${result.state === "merged" ? merged : `${into} has all of ${found.name} already.`}\n`);
    for (const text of result.notes) note(text);
    if (found.state !== "closed") return;
    const { worktree, explanation } = await call<SessionStatus>("GET", session);
    return note(worktree ? explanation : "Its worktree is removed.");
  }
  note(inertLine(`The agent is asked to resolve the conflicts with ${into} in ${result.conflicts.join(", ")}.`));
  const location = session + route`/turns/${result.turn}`;
  process.exitCode = await follow(found.name, result.turn, { wait: true }, async () => {
    const response = await open("GET", `${location}/events`, undefined, "text/event-stream");
    response.headers.location = location;
    return response;
  });
  const word = shellWord(name);
  const target = options.into ? ` --into ${shellWord(into)}` : "";
  note(`Nothing is merged yet. Review with \`holdfast diff ${word}\`, then run \`holdfast merge ${word}${target}\`.`);
}

export async function discard(name: string, flags: JsonFlag) {
  const { id, branch, worktree } = await find(name, true);
  const status = await call<SessionStatus>("POST", route`/v1/sessions/${id}/discard`);
  const next = status.state === "closed" ? "" : " Its next turn gets new ones.";
  await print(flags, status, () => `Removed ${worktree?.path} and the branch ${branch}.${next}`);
}

/** Descendants close with their ancestor, so no `close` of their own has told of the work that they leave. */
export async function explainKeptBelow(ancestor: string) {
  for await (const page of withWorktrees())
    for (const { id, name, state, parent } of page) {
      const isBelow = parent !== undefined && (parent === ancestor || name.startsWith(`${ancestor}.`));
      if (isBelow && state === "closed")
        await write(`${(await call<SessionStatus>("GET", route`/v1/sessions/${id}`)).explanation}\n`);
    }
}

export async function list(flags: JsonFlag) {
  const describe = (page: SessionSummary[], first: boolean) => {
    const rows = page.map(({ id, name, state, branch, worktree }) => [
      name,
      state === "closed" ? "kept" : state,
      worktree?.holds,
      branch,
      worktree?.into,
      worktree?.path,
      id,
    ]);
    return table(first ? [["NAME", "STATE", "HOLDS", "BRANCH", "FROM", "PATH", "ID"], ...rows] : rows);
  };
  await withDaemon(() =>
    printPages(flags, withWorktrees(), describe, "No worktrees. `holdfast send NAME --worktree TEXT` starts one."),
  );
}
