import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "smol-toml";
import { expect, test } from "vitest";
import { findBubblewrap } from "../../actors/workspace/sandbox-bubblewrap.js";
import { CLI, createHome } from "../cli/home.js";
import { homeWithPhone } from "./daemon.js";

test("a refused token shows in doctor and platforms, and restart --platform revives it", async () => {
  const { home, fake, say, sees } = await homeWithPhone();
  fake.setInbound("revoked");
  const [daemon, doctor] = await Promise.all([home.serve(), home.run("doctor")]);
  expect(doctor).toMatchObject({ code: 1, stdout: expect.stringMatching(/FAIL +platform phone .*token/) });
  await daemon.shows("Parked");
  expect((await home.run("platforms")).stdout).toMatch(/phone is parked until .*holdfast restart --platform phone/);

  fake.setInbound("up");
  const [restarted, unknown, neither] = await Promise.all(
    [["--platform", "phone"], ["--platform", "fax"], []].map((words) => home.run("restart", ...words)),
  );
  expect([restarted.code, unknown.code, neither.code]).toEqual([0, 1, 2]);
  expect(unknown.stderr).toContain("no platform named fax. Configured: phone");
  const chat = fake.openChat("direct");
  say(chat, "hello there");
  await sees(chat, "hello there");
  expect(daemon.seen.stderr + doctor.stdout).not.toContain(fake.secrets[0]);
});

test.runIf(process.platform === "linux")("init walks through connecting a platform", async () => {
  // A pseudo-terminal starts without a size, and the prompts wrap to it.
  const sized = ["sh", "-c", 'stty cols 120 rows 40; exec "$0" "$@"', process.execPath, CLI];
  const home = createHome(undefined, { command: sized });
  const init = home.terminal("init", "--agent", "demo");
  const canSandbox = await findBubblewrap().catch(() => undefined);
  const steps = [
    ["unasked", "\r"],
    ...(canSandbox ? [["Sandbox your agents", "y"]] : []),
    ["Connect a chat platform", "\u001b[B\r"],
    ["TELEGRAM_BOT_TOKEN", "\r"],
    ["Your sender id", "12345, 678\r"],
    ["directory that its sessions", "\r"],
    ["let 12345 use every session", "\r"],
  ];
  for (const [question, keys] of steps) {
    await init.shows(question);
    init.child.stdin.write(keys);
  }
  expect(await init.done).toMatchObject({ code: 0, stdout: expect.stringContaining("@BotFather") });
  const { agents, platforms, notify } = parse(readFileSync(join(home.stateDir, "holdfast.toml"), "utf8"));
  expect(agents.demo.sandbox).toBe(canSandbox && true);
  expect(notify).toEqual({ platform: "telegram", chat: "12345", after: "1m" });
  expect(platforms).toEqual({
    telegram: {
      type: "telegram",
      token: { env: "TELEGRAM_BOT_TOKEN" },
      allow: ["12345", "678"],
      cwd: home.cwd,
      owners: ["12345"],
      projects: [home.cwd],
    },
  });
});
