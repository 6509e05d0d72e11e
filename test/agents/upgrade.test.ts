import { stringify } from "smol-toml";
import { expect, test } from "vitest";
import { createHome } from "../cli/home.js";
import { openPhone } from "../fakes/phone.js";
import { childCommand, shipping, upgradeWhileAChildAsks } from "../workflow/upgrade.js";
import { chosenAgents } from "./packages.js";
import { installation } from "./world.js";

const name = chosenAgents().includes("claude") ? "claude" : chosenAgents()[0];

test(`the daemon is upgraded while a sandboxed child of a workflow's conductor, both ${name}, waits for the phone`, async () => {
  const { agent, model } = await installation(name);
  const phone = await openPhone();
  const { repository, options } = shipping(phone);
  const home = createHome(stringify({ agents: { real: agent }, ...options }));
  const prompt = model.script("help", [
    { say: "I will make it.", calls: [["run", childCommand(repository)]] },
    { say: "Made. {{say thanks}}" },
  ]);
  const spawn = ["holdfast", `spawn ${JSON.stringify({ name: "helper", worktree: true, prompt })}`];
  const task = model.script("conduct", [{ say: "I will ask.", calls: [spawn] }, { say: "I wait." }]);
  await home.serve();

  async function upgrade() {
    const { pid } = await home.daemon();
    expect(await home.run("restart", "--daemon")).toMatchObject({ code: 0 });
    expect((await home.daemon()).pid).not.toBe(pid);
  }
  await upgradeWhileAChildAsks({ phone, home, repository, task, report: "answer-thanks", upgrade });
  expect(model.requests.map(({ orders }) => orders.join()).sort()).toEqual([
    ...["conduct", "conduct", "conduct,thanks"],
    ...["help", "help"],
  ]);
}, 300_000);
