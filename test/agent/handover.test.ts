import { spawnSync } from "node:child_process";
import {
  appendFileSync,
  cpSync,
  existsSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { describe, expect, onTestFinished, test } from "vitest";
import { begin, firstEvent, openSystem, outcomeOf, scratch, subfolder } from "./harness.js";

const AGENT = {
  command: process.execPath,
  args: [fileURLToPath(new URL("../fakes/stepping-agent.mjs", import.meta.url))],
};

function isAlive(pid: number) {
  return existsSync(`/proc/${pid}`) && !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
}

async function hosts(options = {}) {
  const folder = scratch();
  const cwd = subfolder(folder, "work");
  const settings = { agents: { steps: AGENT }, timeouts: { handover: "30s" }, ...options };
  let system = await openSystem(folder, settings);
  const session = () => system.session("one", { cwd });
  const pid = Number((await outcomeOf(await session(), "pid")).text);
  onTestFinished(async () => {
    await system.close();
    if (isAlive(pid)) process.kill(pid, "SIGKILL");
  });
  const agents = join(folder, "state", "agents");
  return {
    ...{ folder, cwd, pid, session, settings, agents },
    system: () => system,
    file: (name: string) => join(agents, readdirSync(agents)[0], name),
    note: () =>
      join(
        agents,
        readdirSync(agents, { recursive: true }).find((name) => name.endsWith(".note")),
      ),
    touch: (file: string) => writeFileSync(join(cwd, file), ""),
    has: (file: string) => expect.poll(() => existsSync(join(cwd, file))).toBe(true),
    heard: () => readFileSync(join(cwd, "heard"), "utf8").trim().split("\n").slice(1),
    leave: () => system.close({ handOver: true }),
    async start(change = {}) {
      system = await openSystem(folder, { ...settings, ...change });
      return session();
    },
  };
}

describe.runIf(process.platform === "linux")("an agent on files", () => {
  test("ends its turn while it has no host, and the next one gets all of it and goes on with that agent", async () => {
    const host = await hosts();
    const prompt = "say:before await:go say:meanwhile touch:done";
    const { id, outcome } = await begin(await host.session(), prompt);
    await host.leave();
    expect(await outcome).toMatchObject({ kind: "deferred" });
    host.touch("go");
    await host.has("done");

    const session = await host.start();
    expect(await (await session.turn(id)).outcome).toMatchObject({ kind: "completed", text: "before meanwhile " });
    expect((await outcomeOf(session, "pid")).text).toBe(`${host.pid}`);
    expect(host.heard()).toEqual([prompt, "pid"]);
    await host.system().close();
    expect([isAlive(host.pid), readdirSync(host.agents)]).toEqual([false, []]);
  });

  test("takes a prompt far larger than its FIFO, and is handed over with it", async () => {
    const host = await hosts();
    const prompt = `say:got await:go say:it ${"x".repeat(5_000_000)}`;
    const { id } = await begin(await host.session(), prompt);
    await host.leave();
    const turn = await (await host.start()).turn(id);
    host.touch("go");
    expect(await turn.outcome).toMatchObject({ kind: "completed", text: "got it " });
    expect(host.heard().map(({ length }) => length)).toEqual([prompt.length]);
  });

  test.each([
    ["before it has heard the reason", "ask:deploy touch:waiting await:go", "because say:heard"],
    ["while it works on the reason", "ask:deploy", "because say:heard touch:waiting await:go"],
  ])("is handed over after a refusal, %s, and hears the reason once", async (_, prompt, reason) => {
    const host = await hosts();
    const session = await host.session();
    const turn = await session.send(prompt);
    const request = await firstEvent(turn, "permission");
    await session.deny(request.id, { reason });
    await host.has("waiting");
    await host.leave();
    const resumed = await (await host.start()).turn(turn.id);
    host.touch("go");
    const outcome = await resumed.outcome;
    expect(outcome.kind).toBe("completed");
    expect(outcome.text.split(/\s+/)).toEqual(["reject_once", "heard", ""]);
    expect(host.heard()).toEqual([prompt, expect.stringContaining(reason)]);
  });

  test("is handed over twice after a kill has cut short a write to its note", async () => {
    const host = await hosts();
    const session = await host.session();
    const { id } = await begin(session, "say:half await:go ask:deploy say:rest");
    await host.leave();
    appendFileSync(host.note(), '[{"agentName":"ste');
    const turn = await (await host.start()).turn(id);
    host.touch("go");
    const question = await firstEvent(turn, "permission");
    await host.leave();
    const resumed = await host.start();
    await expect.poll(() => resumed.approve(question.id)).toBe(true);
    expect(await (await resumed.turn(id)).outcome).toMatchObject({ kind: "completed", answer: "allow_once rest " });
  });

  test("leaves no secret answer in its note once the turn is stored", async () => {
    const host = await hosts();
    const session = await host.session();
    const turn = await session.send("login await:go say:in");
    await session.answer((await firstEvent(turn, "question")).id, { password: "correct-horse" });
    expect(readFileSync(host.note(), "utf8")).toContain("correct-horse");
    host.touch("go");
    await turn.outcome;
    await expect.poll(() => readFileSync(host.note(), "utf8")).not.toContain("correct-horse");
  });

  test("keeps its note small over many turns", async () => {
    const host = await hosts();
    const session = await host.session();
    const sizes = [];
    while (sizes.length < 2 || (sizes.at(-1) > sizes.at(-2) && sizes.at(-1) < 1_000_000)) {
      await outcomeOf(session, "pid");
      sizes.push(statSync(host.note()).size);
    }
    expect(Math.max(...sizes)).toBeLessThan(200_000);
  });

  test("keeps its files private, and its output only until the turn is stored", async () => {
    const host = await hosts();
    const turn = await begin(await host.session(), "say:confidential await:go");
    expect(readFileSync(host.file("output"), "utf8")).toContain("confidential");
    const files = readdirSync(host.file("")).map(host.file);
    for (const path of [host.agents, host.file(""), ...files]) expect(statSync(path).mode & 0o77, path).toBe(0);
    host.touch("go");
    await turn.outcome;
    await expect.poll(() => readFileSync(host.file("output"), "utf8")).not.toContain("confidential");
  });

  test("keeps its background work while idle, until the next host shuts down", async () => {
    const host = await hosts();
    await outcomeOf(await host.session(), "start:job");
    const job = Number(readFileSync(join(host.cwd, "job"), "utf8"));
    await host.leave();
    expect(await (await host.start()).status()).toMatchObject({ state: "idle", backgroundWork: true });
    expect(isAlive(job)).toBe(true);
    await host.system().close();
    expect(isAlive(job)).toBe(false);
  });

  test("is ended with its commands and its files when no host comes", async () => {
    const host = await hosts({ timeouts: { handover: "1s" } });
    const { id } = await begin(await host.session(), "start:job say:half await:never");
    const job = Number(readFileSync(join(host.cwd, "job"), "utf8"));
    await host.leave();
    await expect.poll(() => [isAlive(host.pid), isAlive(job), readdirSync(host.agents)]).toEqual([false, false, []]);
    expect(await (await (await host.start()).turn(id)).outcome).toMatchObject({ kind: "interrupted", text: "half " });
  });

  test("is ended with its commands when its state directory is removed while it has no host", async () => {
    const host = await hosts({ timeouts: { handover: "1s" } });
    await begin(await host.session(), "start:job say:half await:never");
    const job = Number(readFileSync(join(host.cwd, "job"), "utf8"));
    await host.leave();
    rmSync(join(host.folder, "state"), { recursive: true });
    await expect.poll(() => [isAlive(host.pid), isAlive(job)]).toEqual([false, false]);
  });

  test("fails its turn when it dies under a host that did not start it", async () => {
    const host = await hosts();
    const { id } = await begin(await host.session(), "say:half await:go exit");
    await host.leave();
    const turn = await (await host.start()).turn(id);
    host.touch("go");
    expect(await turn.outcome).toMatchObject({ kind: "failed", reason: "agent_exited", text: "half " });
  });

  test("has its open question refused when access was narrowed meanwhile", async () => {
    const host = await hosts();
    const declared = (access: string) => ({ sessions: { ops: { agent: "steps", cwd: host.cwd, access } } });
    await host.system().configure(declared("ask"));
    const turn = await (await host.system().get("ops")).send("ask:deploy");
    await firstEvent(turn, "permission");
    await host.leave();
    await host.start(declared("read-only"));
    const outcome = await (await (await host.system().get("ops")).turn(turn.id)).outcome;
    expect(outcome).toMatchObject({ kind: "completed", text: "reject_once ", refused: ["deploy"] });
  });

  test("goes on as a scheduled worker", async () => {
    const host = await hosts();
    const prompt = "say:begun touch:begun await:go say:done";
    const schedules = { nightly: { every: "1d", prompt, agent: "steps", cwd: host.cwd } };
    await host.system().configure({ schedules });
    await host.system().schedules.run("nightly");
    await host.has("begun");
    await host.leave();
    await host.start({ schedules });
    host.touch("go");
    const runs = () => host.system().schedules.runs("nightly");
    await expect.poll(runs).toMatchObject([{ outcome: "completed", output: "begun done " }]);
    expect(host.heard()).toEqual([prompt]);
  });

  test("fails its turn, and names the cause, when its output finds the disk full", async ({ skip }) => {
    const folder = scratch();
    const agents = subfolder(folder, "state/agents");
    skip(spawnSync("mount", ["-t", "tmpfs", "-o", "size=1m", "tmpfs", agents]).status !== 0, "Mounting needs root.");
    onTestFinished(() => void spawnSync("umount", ["--lazy", agents]));
    const system = await openSystem(folder, { agents: { steps: AGENT }, timeouts: { handover: "30s" } });
    const session = await system.session("one", { cwd: subfolder(folder, "work") });
    const turn = await begin(session, "say:half await:never");
    expect(() => writeFileSync(join(agents, "filler"), Buffer.alloc(2_000_000))).toThrow("ENOSPC");
    const message = expect.stringContaining("disk is full");
    expect(await turn.outcome).toMatchObject({ kind: "failed", message, text: "half " });
    expect(await outcomeOf(session, "say:again")).toMatchObject({ kind: "completed", text: "again " });
  });

  const rewrite = (path: string, from: string | RegExp, to: string) =>
    writeFileSync(path, readFileSync(path, "utf8").replace(from, to));

  test.each(
    Object.entries({
      "its number now belongs to another process": (host) => rewrite(host.file("process.json"), /@\d+/, "@1"),
      "its files have another format": (host) => rewrite(host.file("process.json"), '"format":1', '"format":2'),
      "its output differs from the store's": (host) => rewrite(host.file("output"), "half", "calf"),
      "its agent has another preset": () => ({ agents: { steps: { ...AGENT, preset: "gemini" } } }),
      "handovers have been turned off": () => ({ timeouts: { handover: 0 } }),
    }),
  )("is ended, and its turn interrupted, when %s", async (_, spoil) => {
    const host = await hosts();
    const { id } = await begin(await host.session(), "say:half await:never");
    await host.leave();
    const session = await host.start(spoil(host));
    expect(await (await session.turn(id)).outcome).toMatchObject({ kind: "interrupted", text: "half " });
    await expect.poll(() => isAlive(host.pid)).toBe(false);
    expect(host.heard()).toHaveLength(1);
  });

  test("is neither adopted nor ended from a copy of its state directory", async () => {
    const host = await hosts();
    const { id } = await begin(await host.session(), "say:half await:go say:rest");
    await host.leave();
    const copy = scratch();
    cpSync(join(host.folder, "state"), join(copy, "state"), {
      recursive: true,
      filter: (path) => !statSync(path).isFIFO(),
    });
    const copied = await (await openSystem(copy, host.settings)).get("one");
    expect(await (await copied.turn(id)).outcome).toMatchObject({ kind: "interrupted" });
    host.touch("go");
    expect(await (await (await host.start()).turn(id)).outcome).toMatchObject({
      kind: "completed",
      text: "half rest ",
    });
  });
});
