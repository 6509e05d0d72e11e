import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "smol-toml";
import { describe, expect, test } from "vitest";
import { createHome } from "../cli/home.js";
import { chosenAgents } from "./packages.js";
import { installation } from "./world.js";

async function served(name) {
  const parts = await installation(name);
  const home = createHome(
    stringify({
      defaultAgent: "real",
      agents: { real: parts.agent },
      pool: { spare: false },
      timeouts: { handover: 0 },
    }),
  );
  return { ...parts, home, daemon: await home.serve() };
}

describe.each(chosenAgents())("%s, through the command line", (name) => {
  test("streams, is approved, takes a double cancel, and keeps its history when the daemon is killed", async () => {
    const { home, daemon, model, processes } = await served(name);
    expect(await home.run("send", "work", "{{say first}}")).toMatchObject({ code: 0, stdout: "answer-first\n" });

    const asking = home.start("send", "work", "{{run second touch approved}}");
    await asking.shows("holdfast approve");
    expect(await home.run("approve", "work")).toMatchObject({ code: 0 });
    expect(await asking.done).toMatchObject({ code: 0, stdout: "I will look.\n\nanswer-second\n" });
    expect(existsSync(join(home.cwd, "approved"))).toBe(true);

    const slow = home.start("send", "work", "{{slow third}}");
    await slow.shows("word1");
    const cancel = home.run("cancel", "work");
    slow.child.kill("SIGINT");
    expect([(await cancel).code, (await slow.done).code]).toEqual([0, 130]);

    await home.start("send", "work", "{{slow fourth}}").shows("word1");
    await home.run("send", "work", "--no-wait", "{{say fifth}}");
    const before = processes();
    daemon.child.kill("SIGKILL");
    await daemon.done;
    await home.serve();
    expect(processes().filter((pid) => before.includes(pid))).toEqual([]);

    expect(await home.run("send", "work", "{{say sixth}}")).toMatchObject({ code: 0, stdout: "answer-sixth\n" });
    expect(model.requestFor("sixth").text).toMatch(/answer-first.*answer-second.*answer-fifth/);
    const kinds = (await home.json("log", "work")).map(({ outcome }) => outcome.kind);
    expect(kinds).toEqual(["completed", "completed", "cancelled", "interrupted", "completed", "completed"]);
    expect(await home.run("doctor")).toMatchObject({ code: 0 });
  });
});

test.runIf(chosenAgents().includes("copilot"))("Copilot is reconnected after a shutdown behind our back", async () => {
  const { home, agent, model, processes } = await served("copilot");
  await home.run("send", "work", "{{say first}}");
  const { conversation } = await home.json("status", "work");
  const log = join(agent.env.HOME, ".copilot", "session-state", conversation, "events.jsonl");
  const events = () =>
    readFileSync(log, "utf8")
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
  const count = (wanted: string) => events().filter(({ type }) => type === wanted).length;

  // Copilot writes the shutdown itself, and exits.
  for (const pid of processes()) process.kill(pid, "SIGTERM");
  await expect.poll(processes).toEqual([]);
  const shutdown = events().at(-1);
  expect(shutdown.type).toBe("session.shutdown");
  expect(await home.run("send", "work", "{{say second}}")).toMatchObject({ code: 0, stdout: "answer-second\n" });
  expect(count("session.resume")).toBe(1);

  // The same event while its process lives on, as when it drops an idle session.
  await expect.poll(() => count("assistant.turn_end")).toBe(2);
  const connected = processes();
  appendFileSync(log, `${JSON.stringify({ ...shutdown, id: crypto.randomUUID(), parentId: events().at(-1).id })}\n`);
  for (const tag of ["third", "fourth"]) {
    expect(await home.run("send", "work", `{{say ${tag}}}`)).toMatchObject({ code: 0, stdout: `answer-${tag}\n` });
  }
  expect(count("session.resume")).toBe(2);
  expect(processes().filter((pid) => connected.includes(pid))).toEqual([]);
  expect(model.requestFor("fourth").orders).toEqual(["first", "second", "third", "fourth"]);
});
