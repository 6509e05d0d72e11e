import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createHome, echoAgent } from "../cli/home.js";
import { terminalIn } from "./desk.js";
import { KEYS } from "./pty.js";

const ASK = `import { steps } from "holdfast/workflow";
import { setup } from "xstate";

export default setup({ actors: steps }).createMachine({
  context: ({ input }) => input,
  output: ({ context }) => context.task.toUpperCase(),
  initial: "asking",
  states: { asking: { invoke: { src: "question", input: { message: "Go on?" }, onDone: "done" } }, done: { type: "final" } },
});
`;

test("/workflow starts a run, says where it asks, and shows its result", async () => {
  const home = createHome(`${echoAgent()}[workflows.ask]\nfile = "ask.mjs"\n`);
  writeFileSync(join(home.stateDir, "ask.mjs"), ASK);
  await home.serve();
  const chat = terminalIn(home, ["chat", "s"]);
  await chat.shows("Enter send");
  chat.type("/workflow ask a shirt", KEYS.enter);
  await chat.shows(/Started.*asks a question.*question-1/s);
  const path = `/v1/sessions/${/ask-\w+/.exec(chat.text())[0]}.question-1`;
  const open = async () => (await home.http.get(path)).body.questions?.[0]?.id;
  await expect.poll(open).toBeDefined();
  expect((await home.run("approve", path.split("/").at(-1), await open())).code).toBe(0);
  await chat.shows(/is done.*A SHIRT/s);
});
