import { settle } from "holdfast/testing";
import { startHost } from "../session/setup.js";

export const REPORT = "results of work that you delegated";

/** A host with the session `boss`, whose turn is open. The agent holds every prompt that contains "hold". */
export async function startTree(sessionOptions = {}, options = {}) {
  const host = await startHost(options);
  const { agent } = host;
  agent.when(REPORT, {});
  const boss = await host.system.session("boss", { delegate: true, ...sessionOptions });
  const turn = await boss.send("hold the baton");
  const conductor = await agent.received("baton");
  return {
    ...{ host, agent, boss, turn, conductor },
    call: conductor.input.delegate,
    /** The prompts that brought results, to any session or to one. */
    async reports(session?) {
      await settle();
      const told = agent.journal.filter(({ prompt }) => prompt.includes(REPORT));
      return told.filter((it) => !session || it.session === session.id).map(({ prompt }) => prompt);
    },
    async states() {
      await settle();
      return Object.fromEntries((await host.system.list({ all: true })).map(({ name, state }) => [name, state]));
    },
  };
}

/** A report without its opening. */
export const bodyOf = (report: string) => report.split("\n\n").slice(1);
