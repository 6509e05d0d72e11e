import { readFileSync } from "node:fs";
import { createSystem } from "holdfast";
import { expect, onTestFinished, vi } from "vitest";
import { temporaryDirectory } from "../../session/setup.js";
import { createWorld } from "./world.js";

/** Minutes after the stores were written, so that their waiting work is within its deadlines. */
const OPENED_AT = Date.parse("2027-01-02T16:20:00Z");

/** The SQL that rebuilds a format 1 store, with its sessions working in `cwd`. */
export const formatOne = (database: "sqlite" | "postgres", cwd: string) =>
  readFileSync(new URL(`${database}.sql`, import.meta.url), "utf8").replaceAll("/WORK_DIR", cwd);

/** Opens the store that `restore` rebuilds, and expects all its history, and all its waiting work to go on once. */
export async function expectFormatOneToOpenWhole(restore: (cwd: string, stateDir: string) => Promise<object>) {
  const [now, shift] = [Date.now, OPENED_AT - Date.now()];
  const clock = vi.spyOn(Date, "now").mockImplementation(() => now() + shift);
  onTestFinished(() => clock.mockRestore());
  const [cwd, stateDir] = [temporaryDirectory(), temporaryDirectory()];
  const world = createWorld(cwd);
  const system = await createSystem({ ...world.options, stateDir, ...(await restore(cwd, stateDir)) });
  onTestFinished(() => system.close());
  const story = async (name) =>
    (await (await system.get(name)).turns()).map(({ outcome }) => outcome && `${outcome.kind}: ${outcome.text}`);
  const told = (chat) => world.posts.filter((post) => post.chat === chat).map(({ text }) => text);
  const heard = (text) => world.prompts.filter(({ prompt }) => prompt.startsWith(text));

  // History, settings and conversations.
  const sessions = await system.list({ all: true });
  expect(sessions.map(({ origin }) => origin).sort()).toEqual([
    ...["chat", "chat", "chat", "declared"],
    ...["interactive", "interactive", "interactive", "interactive", "scheduled"],
  ]);
  expect(sessions.find(({ name }) => name === "finished")).toMatchObject({ state: "closed" });
  expect(await story("ops")).toEqual(["completed: echo check the disks"]);
  expect(await story("review")).toEqual(["completed: echo first", "completed: echo it's\n“second” 🙂"]);
  const review = await system.get("review");
  expect(await review.status()).toMatchObject({ cwd, access: "read-only" });
  const replayed = [];
  for await (const event of await review.send("first", { id: "turn-1" })) replayed.push(event);
  expect(replayed).toMatchObject([
    { type: "thought", text: "Thinking." },
    { type: "tool", title: "Read notes.md" },
    { type: "text", text: "echo first" },
    { type: "outcome" },
  ]);
  await (await review.send("third")).outcome;
  expect(heard("third")).toMatchObject([{ model: "small", history: ["first", "it's\n“second” 🙂"] }]);

  // A queue that the kill cut short, with a schedule's run in it.
  expect(await system.schedules.wait("reminder", "run-2")).toMatchObject({ outcome: "completed" });
  expect(await story("busy")).toEqual([
    "interrupted: echo long, then killed",
    "completed: echo queued",
    expect.stringMatching(/^completed: echo .*remind/s),
  ]);
  expect(await system.schedules.runs("nightly")).toMatchObject([{ id: "run-1", outcome: "completed" }]);
  expect(await system.schedules.status("reminder")).toMatchObject({ state: "paused" });

  // A held queue.
  const held = await system.get("held");
  expect(await held.status()).toMatchObject({ state: "paused" });
  expect(heard("long")).toEqual([]);
  await held.play();
  await (await held.turn("behind")).outcome;
  expect(await story("held")).toEqual(["completed: echo long, then paused", "completed: echo behind the pause"]);

  // Chat: the outbox, a prompt behind an interrupted one, the inbox, the cursor and a binding.
  await expect.poll(() => told("alice")).toEqual([expect.stringContaining("echo undelivered")]);
  await expect.poll(() => told("bob")).toContain("echo waiting in chat");
  await expect.poll(() => told("carol")).toContain("echo behind the file");
  expect(heard("with a file")).toMatchObject([{ blocks: 2 }]);
  expect(world.cursors).toEqual({ offset: "6" });
  await world.say("alice", "1", "hello");
  await world.say("alice", "7", "again");
  await expect.poll(() => told("alice")).toContain("echo again");
  expect(heard("again")[0].history).toEqual(["hello", "undelivered"]);

  expect(world.prompts).toHaveLength(9);
}
