import fc from "fast-check";
import { expect, test } from "vitest";
import { outputReads } from "../../actors/store/output.js";
import { ToolOutputs } from "../../machines/session/tool-output.js";
import { startSession } from "./setup.js";

const call = { type: "tool", id: "call", title: "npm test", kind: "execute" } as const;
const line = (number) => `${String(number).padStart(5, "0")} passed ${"-".repeat(36)}\n`;

test.each([
  ["as it is", (output) => output],
  ["in a code fence", (output) => `\`\`\`sh\n${output}\`\`\``],
  ["as its last 30,000 characters", (output) => `...\n${output.slice(-30_000)}`],
])("a command that sends its output so far %s costs about its final size", async (_, shown) => {
  let printed = "";
  async function* run() {
    for (let number = 0; number < 2500; number++) {
      printed += line(number);
      yield { ...call, status: "in_progress", output: shown(printed) };
      if (number % 25 === 0) await new Promise((resolve) => clock.setTimeout(resolve, 100));
    }
    yield { ...call, status: "completed", output: shown(printed) };
  }
  const { session, host, clock } = await startSession({ agents: { tests: { run } }, limits: { replySize: 160_000 } });
  const turn = await session.send("Run the tests");
  expect(await clock.until(turn.outcome)).toMatchObject({ kind: "completed" });
  const heard = host.events.filter(({ type }) => type === "tool");
  expect(heard).toHaveLength(2501);
  expect(heard[1].output).toBe(shown(line(0) + line(1)));
  expect(await host.disk.read(outputReads.size(session.id, 1))).toBeLessThan(printed.length * 1.2);

  const replayed = [];
  for await (const event of await (await (await host.restart()).get("s")).turn(turn.id)) replayed.push(event);
  expect(replayed.at(-2)).toMatchObject({ ...call, status: "completed", output: shown(printed) });
});

test("any run of updates is read back as it was", () => {
  const piece = fc.constantFrom("a", "😀", "\n", "x".repeat(300), "y".repeat(300), "xy".repeat(200));
  const update = fc.record({
    id: fc.constantFrom("one", "two"),
    title: fc.constantFrom("ls", "ls", "ls -l"),
    status: fc.constantFrom("in_progress", "completed"),
    output: fc.option(
      fc.array(piece).map((pieces) => pieces.join("")),
      { nil: undefined },
    ),
  });
  const property = fc.property(fc.array(update), (updates) => {
    const [writer, reader] = [new ToolOutputs(), new ToolOutputs()];
    const events = updates.map((each) => ({ ...call, ...each }));
    expect(events.map((event) => reader.decode(JSON.parse(JSON.stringify(writer.encode(event)))))).toEqual(events);
  });
  fc.assert(property, { seed: 1 });
});
