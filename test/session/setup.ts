import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { TestHost } from "holdfast/testing";
import { expect, onTestFinished } from "vitest";

export function temporaryDirectory() {
  const directory = realpathSync(mkdtempSync(join(tmpdir(), "holdfast-")));
  onTestFinished(() => rmSync(directory, { recursive: true, force: true }));
  return directory;
}

/** A started host. Its agent holds prompts that contain "hold", and ignores cancels of those that contain "stubborn". */
export async function startHost(options = {}, surroundings = {}) {
  const host = new TestHost(options, surroundings);
  host.agent
    .when("hold", { say: "so far", hold: true })
    .when("stubborn", { say: "so far", hold: true, stubborn: true });
  onTestFinished(() => host.crash());
  await host.start();
  return host;
}

/** The same, with one session and shorthands for it. */
export async function startSession(options = {}, sessionOptions = {}, surroundings = {}) {
  const host = await startHost(options, surroundings);
  const session = await host.system.session("s", sessionOptions);
  /** Sends, and waits until the agent has the prompt and its first words have been heard. */
  async function begin(prompt, sendOptions?) {
    const turn = await session.send(prompt, sendOptions);
    const received = await host.agent.received(prompt);
    await host.clock.advance(0);
    return { turn, received };
  }
  const run = async (prompt) => host.clock.until((await session.send(prompt)).outcome);
  return { host, session, agent: host.agent, clock: host.clock, begin, run };
}

export const refusal = (code, message = /./) => ({ code, message: expect.stringMatching(message) });

export const kinds = async (...turns) => (await Promise.all(turns.map((turn) => turn.outcome))).map(({ kind }) => kind);

/** An observer that lists every action, and makes each armed one throw once. */
export function saboteur() {
  const armed = new Set();
  const acting = (_path, action) => {
    if (armed.delete(action)) throw new Error(`${action} is broken`);
  };
  return { armed, observer: { acting, stepped() {}, ended() {} } };
}
