import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { git, newRepository, read } from "../workspace/repository.js";

const SHIP = `import { steps } from "holdfast/workflow";
import { assign, setup } from "xstate";

export default setup({ actors: steps }).createMachine({
  context: ({ input }) => input,
  output: ({ context }) => context.report,
  initial: "conducting",
  states: {
    conducting: {
      invoke: {
        src: "prompt",
        input: ({ context }) => ({ session: "boss", delegate: true, text: context.task }),
        onDone: { target: "noting", actions: assign({ report: ({ event }) => event.output.answer }) },
      },
    },
    noting: {
      invoke: {
        src: "command",
        input: { session: "boss", command: 'echo "$HOLDFAST_HOME" >> notes.log' },
        onDone: "done",
      },
    },
    done: { type: "final" },
  },
});
`;

/** The options and the repository for `upgradeWhileAChildAsks`. */
export function shipping(phone) {
  const repository = newRepository({ "ship.mjs": SHIP });

  const ship = { file: join(repository, "ship.mjs"), access: "ask", sandbox: true };
  return { repository, options: { ...phone.options(repository), workflows: { ship }, pool: { spare: false } } };
}

/** What the child has to run. Only a sandbox stops its second half. */
export const childCommand = (repository: string) => `echo made >> made; touch ${repository}/escaped || true`;

/**
 * The phone starts a workflow, whose conductor gives `childCommand` to `helper`, a sandboxed child in a worktree.
 * While the child's question is on the phone, `upgrade` replaces the daemon. `report` is the conductor's last answer.
 */
export async function upgradeWhileAChildAsks({ phone, home, repository, task, report, upgrade }) {
  phone.say(`/workflow ship ${task}`);
  const card = await phone.sees("echo made", home);
  const [{ id }] = await home.json("workflow", "list");
  const child = `${id}.boss.helper`;
  const before = await home.json("status", child);
  expect(before).toMatchObject({ origin: "delegated", sandbox: {}, questions: [{}] });

  await upgrade();
  phone.allow(card);
  await phone.sees("The run ", home);

  expect(phone.texts()).toEqual([
    expect.stringContaining(`Started ${id}`),
    expect.stringContaining("Allowed"),
    expect.stringMatching(new RegExp(`is done.*${report}`, "s")),
  ]);
  const { sessions } = await home.json("workflow", "status", id);
  const outcomes = async (session) => (await home.json("log", session)).map(({ outcome }) => outcome.kind);
  expect([await outcomes(sessions.boss), await outcomes(child)]).toEqual([["completed", "completed"], ["completed"]]);
  expect([await home.json("list"), phone.fake.violations]).toEqual([[], []]);
  expect(read(repository, "notes.log")).toBe(`${home.stateDir}\n`);

  expect(["made", "escaped"].filter((file) => existsSync(join(repository, file)))).toEqual([]);
  expect(await home.run("merge", child)).toMatchObject({ code: 0 });
  expect(git(repository, "show", "main:made")).toBe("made");
}
