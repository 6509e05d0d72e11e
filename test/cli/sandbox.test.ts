import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { openSystem, outcomeOf, scratch } from "../agent/harness.js";
import { createHome } from "./home.js";

test.runIf(process.platform === "linux")(
  "without a working bubblewrap nothing is sent, and the fix is named",
  async () => {
    const home = createHome('[agents.demo]\npreset = "demo"\n[agents.boxed]\npreset = "demo"\nsandbox = true');
    home.env.PATH = join(home.root, "bin");
    mkdirSync(home.env.PATH);
    await home.serve();
    const send = () => home.run("send", "work", "hello", "--agent", "demo", "--sandbox");
    expect(await send()).toMatchObject({
      code: 1,
      stdout: "",
      stderr: expect.stringContaining("apt install bubblewrap"),
    });

    const refusal = "bwrap: setting up uid map: Permission denied";
    writeFileSync(join(home.env.PATH, "bwrap"), `#!/bin/sh\necho '${refusal}' >&2; exit 1`, { mode: 0o755 });
    const fix = expect.stringMatching(`${refusal}.*AppArmor`);
    expect(await send()).toMatchObject({ code: 1, stdout: "", stderr: fix });
    expect(await home.json("doctor")).toContainEqual({ subject: "sandbox", ok: false, message: fix });
    expect(existsSync(join(home.root, ".cache/holdfast/demo"))).toBe(false);
  },
);

test("an in-process agent is refused a sandbox", async () => {
  const folder = scratch();
  async function* run() {
    yield "I ran.";
  }
  const system = await openSystem(folder, { agents: { own: { run, sandbox: true } } });
  expect(await outcomeOf(await system.session("one", { cwd: folder }), "go")).toMatchObject({
    reason: "agent_unavailable",
    message: expect.stringContaining("cannot have a sandbox"),
    text: "",
  });
});

test("another system than Linux is refused a sandbox", async () => {
  const folder = scratch();
  const system = await openSystem(folder, { agents: { demo: { preset: "demo", sandbox: true } } });
  const platform = vi.spyOn(process, "platform", "get").mockReturnValue("darwin");
  onTestFinished(() => platform.mockRestore());
  expect(await outcomeOf(await system.session("one", { cwd: folder }), "go")).toMatchObject({
    reason: "agent_unavailable",
    message: expect.stringContaining("needs Linux with bubblewrap, and this is darwin"),
    text: "",
  });
});
