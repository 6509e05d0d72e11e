import { appendFileSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createHome, echoAgent } from "./home.js";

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
