import { appendFileSync, mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { CLI, createHome, echoAgent } from "./home.js";

test("a running daemon moves a log of over 10 MB aside, and goes on logging", async () => {
  const home = createHome(echoAgent());
  const log = join(home.stateDir, "daemon.log");
  await home.run("send", "s", "hi");
  appendFileSync(log, "\n".repeat(10_000_000));
  await home.http.post("/v1/daemon/reload");
  expect(JSON.parse(readFileSync(log, "utf8"))).toMatchObject({ msg: "Reloaded the configuration" });
  expect(readFileSync(`${log}.1`, "utf8").slice(0, 2000)).toContain('"Serving"');
  expect(statSync(`${log}.1`).mode & 0o777).toBe(0o600);
});

test("the launchd agent's log is bounded too", async () => {
  const home = createHome();
  const bin = join(home.root, ".local/bin");
  mkdirSync(bin, { recursive: true });
  writeFileSync(join(bin, "holdfast"), `#!/bin/sh\nexec "${process.execPath}" "${CLI}" "$@"`, { mode: 0o755 });
  const plist = readFileSync(new URL("../../docs/service/holdfast.plist", import.meta.url), "utf8");
  home.env.SCRIPT = /<string>(.*holdfast serve.*)<\/string>/.exec(plist)[1].replaceAll("&amp;", "&");
  home.shell('exec sh -ac "$SCRIPT"');
  await expect.poll(home.daemon).toBeDefined();
  const log = join(home.stateDir, "daemon.log");
  appendFileSync(log, "\n".repeat(10_000_000));
  await home.http.post("/v1/daemon/reload");
  expect(statSync(log).size).toBeLessThan(1000);
});
