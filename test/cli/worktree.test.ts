import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { git, newRepository, read, write } from "../workspace/repository.js";
import { createHome, echoAgent } from "./home.js";

test("a merge that has begun to change the person's checkout ends whole when the daemon is killed", async () => {
  const home = createHome(`${echoAgent()}\n[timeouts]\nhandover = 0`);
  const { cwd, http } = home;
  newRepository({ ".gitattributes": "*.big filter=store\n" }, cwd);
  const download = "touch .git/began; until [ -e .git/go ]; do sleep 0.05; done; echo Downloaded >&2; cat";
  for (const [key, value] of Object.entries({ clean: "cat", smudge: download, required: "true" }))
    git(cwd, "config", `filter.store.${key}`, value);
  const daemon = await home.serve();
  expect((await home.run("send", "work", "--worktree", "hello")).code).toBe(0);
  write((await http.get("/v1/sessions/work")).body.cwd, { code: "new\n", "model.big": "1\n" });

  const merging = http.post("/v1/sessions/work/merge", {}).catch(() => {});
  await expect.poll(() => existsSync(join(cwd, ".git/began"))).toBe(true);
  daemon.child.kill("SIGKILL");
  await Promise.all([daemon.done, merging]);
  write(cwd, { ".git/go": "" });
  await expect.poll(() => git(cwd, "rev-list", "--count", "main")).toBe("2");
  expect([git(cwd, "status", "-s"), read(cwd, "code"), read(cwd, "model.big")]).toEqual(["", "new\n", "1\n"]);
});
