import type { AnyStateMachine } from "xstate";
import { z } from "zod";
import { type Prompt, toBlocks } from "../agent/content.js";
import { advance, firstAdvance } from "./advance.js";
import { activeStates, restore } from "./chart.js";
import type { RunRecord, StepRecord } from "./records.js";
import { isSchema } from "./steps.js";
import { fromStored } from "./storable.js";

const FORMAT = "End your turn with a message that holds only JSON";
const FENCED = /^[ \t]*```[^\n]*\n(.*?)\n[ \t]*```[ \t]*\r?$/gms;
const LINE_THAT_OPENS = /^[ \t]*[[{]/gm;
/** Each try reads the rest of the answer. */
const MOST_TRIES = 20;

export function askingFor(schema: z.ZodType, prompt: Prompt): Prompt {
  const { $schema: _, ...described } = z.toJSONSchema(schema, { io: "input", unrepresentable: "any" });
  const text = `\n\n${FORMAT}, which fits this JSON Schema:\n${JSON.stringify(described)}`;
  return typeof prompt === "string" ? prompt + text : [...toBlocks(prompt), { type: "text", text }];
}

export const askingAgain = (problem: string) => `Your last message cannot be used: ${problem}\n\n${FORMAT}.`;

/** The JSON that an answer is, or else ends with. Of several pieces only the last counts: the others may be drafts. */
function jsonIn(answer: string): { json: unknown } | undefined {
  const toEnd = (start: number) => answer.slice(start, Math.max(answer.lastIndexOf("}"), answer.lastIndexOf("]")) + 1);
  const starts = [...answer.matchAll(LINE_THAT_OPENS)].slice(-MOST_TRIES).map(({ index }) => index);
  const lastFenced = [...answer.matchAll(FENCED)].at(-1)?.[1] ?? "";
  for (const text of [answer, ...[answer.indexOf("{"), ...starts].map(toEnd), lastFenced]) {
    try {
      return { json: JSON.parse(text) };
    } catch {
      // The next piece may be the one.
    }
  }
  return undefined;
}

export async function parseAnswer(
  schema: z.ZodType,
  answer: string,
): Promise<{ value: unknown } | { problem: string }> {
  const found = jsonIn(answer);
  if (!found) return { problem: "it holds no valid JSON." };
  const parsed = await schema.safeParseAsync(found.json);
  return parsed.success ? { value: parsed.data } : { problem: `it does not fit.\n${z.prettifyError(parsed.error)}` };
}

/**
 * The schemas of stored steps, by serial. A schema is code, so the transition that started its step is made again,
 * for nothing else. Where the chart has changed too much for that, an invoke's `input` is asked directly.
 */
export function recoverSchemas(machine: AnyStateMachine, run: RunRecord, steps: StepRecord[]): Map<number, z.ZodType> {
  const orNothing = <Result>(attempt: () => Result) => {
    try {
      return attempt();
    } catch {
      return undefined;
    }
  };
  const invokes = activeStates(machine.root, run.position.value).flatMap(({ invoke }) => invoke);
  const schemas = new Map<number, z.ZodType>();
  for (const [number, { from, event }] of Object.entries(run.origins)) {
    const standing = { timers: [], lastSerial: 0, now: 0 };
    const again = orNothing(() =>
      from ? advance(restore(machine, from, []), event, standing) : firstAdvance(machine, event.input, 0),
    );
    for (const step of steps.filter(({ origin }) => origin === Number(number))) {
      const input = invokes.find(({ id }) => id === step.id)?.input;
      const context = fromStored(run.position.context);
      const started = again?.started.filter(({ src, schema }) => src === step.src && schema) ?? [];
      const isSame = ({ input }: { input?: unknown }) => JSON.stringify(input) === JSON.stringify(step.input);
      const schema =
        (started.find(({ id }) => id === step.id && !id.startsWith("step-")) ?? started.find(isSame))?.schema ??
        orNothing(() => (typeof input === "function" ? input({ context, event } as never) : input).schema);
      if (isSchema(schema)) schemas.set(step.serial, schema);
    }
  }
  return schemas;
}
