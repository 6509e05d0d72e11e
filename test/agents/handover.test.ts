import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "smol-toml";
import { describe, expect, test } from "vitest";
import { createHome } from "../cli/home.js";
import { chosenAgents } from "./packages.js";
import { installation } from "./world.js";

describe.each(chosenAgents())("%s", (name) => {
  test("finishes its turns when the daemon is killed in mid-stream, at a question, in a command and after a refusal", async () => {
    const { agent, model, processes } = await installation(name);
    const options = { defaultAgent: "real", agents: { real: agent }, pool: { spare: false } };
    const home = createHome(stringify({ ...options, timeouts: { handover: "1m" } }));
    let daemon = await home.serve();
    const replaceDaemon = async () => {
      daemon.child.kill("SIGKILL");
      await daemon.done;
      daemon = await home.serve();
    };
    const outcome = async (index: number) => {
      const read = async () => (await home.json("log", "work"))[index].outcome;
      await expect.poll(read, { timeout: 30_000, interval: 300 }).toBeDefined();
      return read();
    };

    const { stdout: undisturbed } = await home.run("send", "work", "{{brief same}}");
    const [first] = processes();
    const streaming = home.start("send", "work", "{{brief same}}");
    await streaming.shows("word2");
    streaming.child.kill("SIGKILL");
    await replaceDaemon();
    expect(await outcome(1)).toMatchObject({ kind: "completed", text: (await outcome(0)).text });
    expect(undisturbed).toContain("word15");

    writeFileSync(join(home.cwd, "job"), "echo began >> ran; until [ -e go ]; do sleep 0.1; done; echo ended >> ran");
    const asking = home.start("send", "work", "{{run job sh job}}");
    await asking.shows("holdfast approve");
    asking.child.kill("SIGKILL");
    const { questions, wait } = await home.json("status", "work");
    await replaceDaemon();
    expect(await home.json("status", "work")).toMatchObject({ questions, wait });
    expect(await home.run("approve", "work")).toMatchObject({ code: 0 });

    await expect.poll(() => existsSync(join(home.cwd, "ran")), { timeout: 20_000 }).toBe(true);
    await replaceDaemon();
    writeFileSync(join(home.cwd, "go"), "");
    expect(await outcome(2)).toMatchObject({ kind: "completed", text: "I will look.\n\nanswer-job" });
    expect(readFileSync(join(home.cwd, "ran"), "utf8")).toBe("began\nended\n");

    const refused = home.start("send", "work", "{{run no touch x}}");
    await refused.shows("holdfast approve");
    expect(await home.run("deny", "work", "--reason", "{{brief why}}")).toMatchObject({ code: 0 });
    await refused.shows("word2");
    refused.child.kill("SIGKILL");
    await replaceDaemon();
    expect(await outcome(3)).toMatchObject({
      kind: "completed",
      text: expect.stringContaining((await outcome(0)).text.replace("same", "why")),
    });

    await replaceDaemon();
    expect(await home.run("send", "work", "{{say last}}")).toMatchObject({ code: 0, stdout: "answer-last\n" });
    expect(model.requestFor("last").orders).toEqual(["same", "same", "job", "no", "why", "last"]);
    expect(processes()).toContain(first);
  });
});
