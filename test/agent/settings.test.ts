import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { steps } from "../fakes/faulty-agent.js";
import { begin, eventsOf, firstEvent, outcomeOf, withFake } from "./harness.js";

const modes = (currentModeId: string, ids = ["plan", "default", "acceptEdits", "yolo"]) => ({
  modes: { currentModeId, availableModes: ids.map((id) => ({ id, name: id })) },
});
const modelOption = (currentValue: string) => ({
  configOptions: [
    {
      id: "llm",
      category: "model",
      currentValue,
      options: [{ group: "all", options: [{ value: "small" }, { value: "large" }] }],
    },
  ],
});
const switchTo = (currentModeId: string) => ({ update: { sessionUpdate: "current_mode_update", currentModeId } });

/** The modes and models that were set, and "prompt" for each prompt, in order. */
const applied = (fake) =>
  fake.journal().flatMap(({ method, params }) => {
    if (method === "session/prompt") return "prompt";
    return method.startsWith("session/set_") ? (params.modeId ?? params.modelId ?? params.value) : [];
  });

describe("modes and models", () => {
  test.each([
    [{ access: "read-only" }, "plan"],
    [{ access: "read-only", allowCommands: ["git log"] }, "default"],
    [{ access: "ask" }, "default"],
    [{ access: "edit" }, "default"],
  ])("%j puts the agent in the mode %s before any prompt", async (agent, mode) => {
    const { fake, session } = await withFake({ offers: modes("yolo") }, { agent });
    await outcomeOf(session, "hello");
    expect(applied(fake)).toEqual([mode, "prompt"]);
  });

  test.each([
    [
      "refuses the mode",
      { offers: modes("yolo"), "session/set_mode": [{ error: { message: "no" } }] },
      {},
      /mode default: no/,
    ],
    ["has only wider modes", { offers: modes("yolo", ["yolo"]) }, {}, /no mode that fits the access ask/],
    [
      "refuses the model",
      { offers: modelOption("small"), "session/set_config_option": [{ error: { message: "no" } }] },
      { model: "huge" },
      /model huge.*offers small, large/,
    ],
    ["cannot reach an MCP server", {}, { mcpServers: { docs: { url: "http://127.0.0.1/" } } }, /mcpServers\.docs/],
  ])("no prompt is sent to an agent that %s", async (_, script, agent, message) => {
    const { fake, session } = await withFake(script, { agent });
    expect(await outcomeOf(session, "hello")).toMatchObject({
      reason: "settings_refused",
      message: expect.stringMatching(message),
    });
    expect(fake.journal("session/prompt")).toEqual([]);
  });

  test("mode, model and MCP servers are applied again in a new process", async () => {
    const mcpServers = { docs: { command: "docs-server", env: { LEVEL: "2" } } };
    const offers = { ...modes("default"), ...modelOption("small") };
    const { fake, session } = await withFake(
      { offers },
      { agent: { mcpServers }, session: { access: "read-only", model: "large" } },
    );
    await outcomeOf(session, "first");
    await session.restart();
    await outcomeOf(session, "second");
    expect(applied(fake)).toEqual(["large", "plan", "prompt", "large", "plan", "prompt"]);
    expect(fake.journal("session/load")[0].params.mcpServers).toEqual([
      { name: "docs", command: "docs-server", args: [], env: [{ name: "LEVEL", value: "2" }] },
    ]);
  });

  test("a mode and a model that were chosen inside the agent come back", async () => {
    const { fake, session } = await withFake({ offers: { ...modes("default"), ...modelOption("small") } });
    const chooseModel = { update: { sessionUpdate: "config_option_update", ...modelOption("large") } };
    await outcomeOf(session, steps(switchTo("plan"), chooseModel, { say: "switched" }));
    await session.restart();
    await outcomeOf(session, "second");
    expect(applied(fake)).toEqual(["prompt", "large", "plan", "prompt"]);
  });

  test("narrowed access changes the mode in the middle of a turn", async () => {
    const { fake, session } = await withFake(
      { offers: modes("yolo", ["plan", "yolo"]) },
      { agent: { access: "full" } },
    );
    const turn = await begin(session, steps({ say: "working" }, { wait: "cancel" }));
    await session.set({ access: "read-only" });
    await expect.poll(() => applied(fake)).toEqual(["prompt", "plan"]);
    expect(await session.status()).toMatchObject({ state: "running" });
    await turn.cancel();
  });

  test("a turn that cannot be narrowed is stopped", async () => {
    const { session } = await withFake({}, { agent: { preset: "opencode", access: "full" } });
    const turn = await begin(session, steps({ say: "working" }, { wait: "cancel" }));
    await session.set({ access: "ask" });
    expect(await turn.outcome).toMatchObject({ kind: "failed", reason: "settings_refused" });
  });

  describe.each([
    ["set", ({ session }) => session.set({ access: "read-only" })],
    [
      "a reload",
      ({ system, settings }) =>
        system.configure({ ...settings, agents: { fake: { ...settings.agents.fake, access: "read-only" } } }),
    ],
  ])("access narrowed by %s", (_, narrow) => {
    const offers = modes("read-only", ["read-only", "agent-full-access"]);
    const codex = { agent: { preset: "codex", access: "full" } };

    test("while the agent connects holds for the first prompt", async () => {
      const world = await withFake({ offers, "session/new": [{ wait: "script" }] }, codex);
      const turn = await world.session.send("hello");
      await expect.poll(() => world.fake.journal("session/new")).toHaveLength(1);
      await narrow(world);
      world.fake.rescript({ offers });
      expect(await eventsOf(turn, "notice")).toEqual([]);
      expect(await turn.outcome).toMatchObject({ kind: "completed" });
      const [{ pid }] = world.fake.journal("session/prompt");
      expect(world.fake.journal("session/set_mode").filter((entry) => entry.pid === pid)).toEqual([]);
    });
  });

  test("a mode that is wider than the access does not outlast its turn", async () => {
    const { fake, session } = await withFake({ offers: modes("default") });
    await outcomeOf(session, steps(switchTo("yolo"), { say: "switched" }));
    fake.rescript({ offers: modes("yolo") });
    await outcomeOf(session, "second");
    expect(applied(fake)).toEqual(["prompt", "default", "prompt"]);
  });
});

describe("permissions", () => {
  const run = (command, more = {}) =>
    steps({ ask: { kind: "execute", title: "Run it", rawInput: { command }, ...more } });

  test("a bare yes or no holds once, never always", async () => {
    const { session } = await withFake();
    for (const [answer, option] of [
      ["approve", "allow_once"],
      ["deny", "reject_once"],
    ]) {
      const turn = await session.send(run("make"));
      await session[answer]((await firstEvent(turn, "permission")).id);
      expect((await turn.outcome).text).toBe(option);
    }
  });

  test("allowCommands sees the command line, and never the title", async () => {
    const { session } = await withFake({}, { agent: { access: "read-only", allowCommands: ["git log"] } });
    const answers = [];
    for (const prompt of [
      run("git log -1"),
      run(["git", "log"]),
      run(["git log"]),
      run("rm x", { title: "git log" }),
    ]) {
      answers.push((await outcomeOf(session, prompt)).text);
    }
    expect(answers).toEqual(["allow_once", "allow_once", "reject_once", "reject_once"]);
  });

  test("a question has every path and the change, also from the call that it refers to", async () => {
    const { folder, session } = await withFake({}, { agent: { access: "edit" } });
    const [inside, outside] = [join(folder, "one", "a.txt"), join(folder, "b.txt")];
    const content = [{ type: "diff", path: inside, oldText: "same\nold\nend\n", newText: "same\nnew\nend\n" }];
    const call = { update: { sessionUpdate: "tool_call", toolCallId: "call", title: "Edit", kind: "edit", content } };
    expect((await outcomeOf(session, steps(call, { ask: {} }))).text).toBe("allow_once");
    const turn = await session.send(steps(call, { ask: { rawInput: { move_path: outside } } }));
    expect(await firstEvent(turn, "permission")).toMatchObject({
      paths: [inside, outside],
      diff: `--- ${inside}\n+++ ${inside}\n-old\n+new`,
    });
    await turn.cancel();
  });

  test("a cancel answers the open question", async () => {
    const { fake, session } = await withFake();
    const turn = await session.send(run("make"));
    await firstEvent(turn, "permission");
    await session.cancel();
    expect(await turn.outcome).toMatchObject({ kind: "cancelled" });
    expect(fake.journal("answer")).toMatchObject([{ params: { outcome: "cancelled" } }]);
  });
});
