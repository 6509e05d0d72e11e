import type { Desk } from "./desk.js";

export const INTERFACES = ["library", "http", "command", "chat", "editor"] as const;

/** The desk, with what a job's preparation has added. */
export type Place = Desk & { via: (typeof INTERFACES)[number]; [prepared: string]: unknown };
type Step = (place: Place) => unknown;

/** One thing that a user does, with a step for each interface that offers it. Only those steps are timed. */
export interface Job extends Partial<Record<(typeof INTERFACES)[number], Step>> {
  /** Each number in braces is multiplied by the scale, and the first of them is the place's `size`. */
  label: string;
  /** Before all interfaces, and before each repeat. Their results join the place. */
  first?: Step;
  before?: Step;
  after?: Step;
  last?: Step;
}

export function completed(outcome) {
  if (outcome.kind !== "completed") throw new Error(JSON.stringify({ ...outcome, text: undefined }));
  return outcome;
}

export const complete = async (session, prompt) => completed(await (await session.send(prompt)).outcome);

/** Resolves with the first event that is wanted. */
export async function firstOf(events, isWanted: (event) => unknown) {
  for await (const event of events) if (isWanted(event)) return event;
  throw new Error("The events ended too early.");
}

export const ofType = (wanted: string) => (event) => event.type === wanted;

/** The session's names in each interface. A chat is switched to it, and an editor opens it unless that is the job. */
export async function reach({ via, chat, editor, cwd }: Place, session, { isLoaded = true } = {}) {
  const thread = { sessionId: session.id, cwd, mcpServers: [] };
  const room = via === "chat" ? chat.platform.openChat("direct").chat : undefined;
  if (room) await chat.say(room, `/use ${session.name}`);
  if (via === "editor" && isLoaded) await editor.request("session/load", thread);
  return { session, name: session.name, path: `/v1/sessions/${session.name}`, room, thread };
}

/** A new session whose agent is connected. */
export const connected =
  (settings = {}) =>
  async (place: Place) => {
    const session = await place.open(settings);
    await complete(session, "hello");
    return reach(place, session);
  };

export async function leave({ via, editor, thread, session }: Place) {
  if (via === "editor") await editor.request("session/close", { sessionId: thread.sessionId });
  await session.close();
}

export const editorPrompt = ({ editor, thread }: Place, text: string, ...blocks: object[]) =>
  editor.request("session/prompt", { sessionId: thread.sessionId, prompt: [{ type: "text", text }, ...blocks] });

/** A prompt, followed to its end, through each interface. */
export const prompting = (prompt: (place: Place) => string) => ({
  before: connected(),
  library: async (at) => completed((await firstOf(await at.session.send(prompt(at)), ofType("outcome"))).outcome),
  http: async (at) =>
    completed((await at.stream("POST", `${at.path}/turns`, { prompt: prompt(at) }, "outcome")).outcome),
  command: (at) => at.holdfast("send", at.name, prompt(at)),
  chat: (at) => at.chat.say(at.room, prompt(at), /Finished/),
  editor: (at) => editorPrompt(at, prompt(at)),
  after: leave,
});
