import { mkdirSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createSystem } from "holdfast";
import { onTestFinished } from "vitest";
import { fakeAgent } from "../fakes/faulty-agent.js";

export function scratch() {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "holdfast-agent-")));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }));
  return folder;
}

export function subfolder(parent: string, name: string) {
  mkdirSync(join(parent, name), { recursive: true });
  return join(parent, name);
}

export async function openSystem(folder: string, options) {
  const system = await createSystem({ stateDir: join(folder, "state"), ...options });
  onTestFinished(async ({ task }) => {
    // A timeout does not say what was awaited.
    if (task.result?.state === "fail") console.error(await system.list().catch(String));
    await system.close();
  });
  return system;
}

/** A system whose agent `fake` follows `script`, with one session of it. */
export async function withFake(script = {}, { agent = {}, session: overrides = {}, ...options } = {}) {
  const folder = scratch();
  const fake = fakeAgent(folder, script);
  const agents = { fake: { ...fake.options, ...(typeof agent === "function" ? agent(folder) : agent) } };
  const settings = { agents, reconnect: { initial: 1, max: 1, budget: 1 }, ...options };
  const system = await openSystem(folder, settings);
  const open = (name: string, more = {}) =>
    system.session(name, { agent: "fake", cwd: subfolder(folder, name), ...more });
  return { folder, fake, system, settings, open, session: await open("one", overrides) };
}

export const outcomeOf = async (session, prompt, options?) => (await session.send(prompt, options)).outcome;

/** The turn's first event of a type. Fails if the turn ends without one. */
export async function firstEvent(turn, type: string) {
  for await (const event of turn) if (event.type === type) return event;
  throw new Error(`No ${type} event came before ${JSON.stringify(await turn.outcome)}`);
}

export async function eventsOf(turn, type: string) {
  const events = [];
  for await (const event of turn) if (event.type === type) events.push(event);
  return events;
}

/** Sends a prompt, and resolves once the agent has said something. */
export async function begin(session, prompt) {
  const turn = await session.send(prompt);
  await firstEvent(turn, "text");
  return turn;
}
