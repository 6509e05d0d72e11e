import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createHome, echoAgent } from "../cli/home.js";
import { isFull } from "../sample.js";
import { killDuringRun } from "./kills.js";

const SHIP = `import { steps } from "holdfast/workflow";
import { assign, setup } from "xstate";
import { z } from "zod";
import { CHECK } from "./check.mjs";

export default setup({ actors: steps }).createMachine({
  context: ({ input }) => z.object({ task: z.string() }).parse(input),
  output: ({ context }) => ({ said: context.said, to: context.to }),
  initial: "implementing",
  states: {
    implementing: {
      invoke: {
        src: "prompt",
        input: ({ context }) => ({ session: "author", text: context.task }),
        onDone: { target: "testing", actions: assign({ said: ({ event }) => event.output.answer }) },
      },
    },
    testing: { invoke: { src: "command", input: () => ({ command: CHECK() }), onDone: "asking" } },
    asking: {
      invoke: {
        src: "question",
        input: { message: "Where to?", fields: [{ name: "to", choices: ["staging", "live"] }] },
        onDone: { target: "held", actions: assign({ to: ({ event }) => event.output.values.to }) },
      },
    },
    held: { on: { release: { target: "done", actions: assign({ to: ({ context, event }) => context.to + event.suffix }) } } },
    done: { type: "final" },
  },
});
`;

test("a workflow's file outside any npm project is run, fails, is retried and answered from the command line", async () => {
  const home = createHome(`${echoAgent()}[workflows.ship]\nfile = "ship.mjs"\n`);
  const write = (file, text) => writeFileSync(join(home.stateDir, file), text);
  write("ship.mjs", `\ufeff${SHIP.replaceAll("\n", "\r\n")}`);
  write("check.mjs", 'export const CHECK = () => "cat passed";');

  const failed = await home.run("workflow", "run", "ship", "task=a=b", "--id", "one");
  expect(failed).toMatchObject({ code: 1, stdout: "" });
  expect(failed.stderr).toMatch(
    /→ implementing.*implementing is done.*testing failed.*No such file.*workflow retry one/s,
  );

  writeFileSync(join(home.cwd, "passed"), "");
  expect(await home.run("workflow", "retry", "one", "--no-wait")).toMatchObject({ code: 0, stdout: "one\n" });
  // A question holds up no shutdown, and the next daemon asks it again.
  expect(await home.run("shutdown", "--when-idle")).toMatchObject({ code: 0 });
  const following = home.start("workflow", "wait", "one");
  await following.shows("one.question-4 asks: ");
  expect(await home.run("answer", "one.question-4", "live")).toMatchObject({ code: 0 });
  await following.shows("→ held");
  const untaken = await home.run("workflow", "send", "one", "relaese");
  expect(untaken).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("one is running in held. It takes no event relaese"),
  });
  await home.run("workflow", "send", "one", "release", "suffix=!");
  const { code, stdout } = await following.done;
  expect([code, JSON.parse(stdout)]).toEqual([0, { said: "a=b", to: "live!" }]);
  const repeated = await home.run("workflow", "run", "ship", "task=a=b", "--id", "one");
  expect([failed, repeated].map(({ stderr }) => stderr.includes("was started before"))).toEqual([false, true]);

  // A reload reads the files that it imports again, too.
  write("check.mjs", 'export const CHECK = () => "exec sleep 600";');
  await home.http.post("/v1/daemon/reload");
  const cancelled = home.start("workflow", "run", "ship", "--input", '{"task":"x"}');
  await cancelled.shows("testing started");
  const idle = home.start("shutdown", "--when-idle");
  await idle.shows("Waiting for the steps of ship-");
  idle.child.kill("SIGINT");
  await idle.done;
  cancelled.child.kill("SIGINT");
  expect(await cancelled.done).toMatchObject({
    code: 130,
    stderr: expect.stringContaining("was cancelled in testing"),
  });
  expect((await home.run("workflow", "list")).stdout).toMatch(/ship-\w+ +ship +cancelled .*\none +ship +done /);

  const refused = await home.http.post("/v1/workflows/ship/runs", { input: {} });
  expect(refused).toMatchObject({
    status: 400,
    body: { error: { message: expect.stringContaining("threw on its input") } },
  });
  write("ship.mjs", "export default {");
  expect((await home.http.post("/v1/daemon/reload")).body.error.message).toMatch(
    /workflows.ship.file: .*ship.mjs cannot be loaded/,
  );
});

test.runIf(isFull)("a run that is killed has the right output, and sends no prompt twice", async () => {
  expect(await killDuringRun(12, 3, 1)).toMatchObject({ kills: 3 });
});
