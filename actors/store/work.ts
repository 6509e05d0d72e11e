import type { ToolEvent } from "../../machines/session/tool-output.js";
import type { TurnEntry, Work } from "../session/api.js";
import type { OutputReader } from "./output.js";
import { addFromOutput } from "./page-details.js";
import type { Store } from "./store.js";

const CHANGES = ["edit", "delete", "move"];

async function workIn(output: OutputReader): Promise<Work> {
  const calls = new Map<string, Work["tools"][number] & Pick<ToolEvent, "locations">>();
  const files: Work["files"] = [];
  for (let events = await output.next(); events; events = await output.next()) {
    for (const event of events) {
      if (event.type === "file") {
        const { type: _, ...file } = event;
        files.push(file);
      } else if (event.type === "tool") {
        const { id, title, kind, status, parent, locations } = event;
        calls.set(id, { id, title, kind, status, ...(parent && { parent }), locations });
      }
    }
  }
  const changes = [...calls.values()].filter(({ kind, status }) => status === "completed" && CHANGES.includes(kind));
  const edited = new Set(changes.flatMap(({ locations = [] }) => locations.map(({ path }) => path)));
  return { tools: [...calls.values()].map(({ locations: _, ...call }) => call), edited: [...edited], files };
}

/** Adds `work` to those turns of a page that used a tool or gave a file. */
export const withWork = (store: Pick<Store, "read">, session: string, page: TurnEntry[]): Promise<TurnEntry[]> =>
  addFromOutput(store, session, page, ["tool", "file"], async (output) => ({ work: await workIn(output) }));
