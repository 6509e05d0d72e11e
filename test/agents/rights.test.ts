import { stringify } from "smol-toml";
import { expect, test } from "vitest";
import { CLI, createHome } from "../cli/home.js";
import { chosenAgents } from "./packages.js";
import { installation } from "./world.js";

test.each(chosenAgents())("%s reaches its daemon from its shell, and gains no access there", async (name) => {
  const { agent, model } = await installation(name);
  const agents = { real: agent, trusted: { ...agent, access: "full" } };
  const home = createHome(stringify({ defaultAgent: "real", agents, pool: { spare: false } }));
  await home.serve();
  const holdfast = `${process.execPath} ${CLI}`;
  const curl = "curl -sS --unix-socket $HOLDFAST_HOME/run/api.sock -X POST http://holdfast/v1";
  const script = `${curl}/sessions/work/questions/any/approve; ${holdfast} send wide hi --agent trusted < /dev/null; ${curl}/inspector`;
  const asking = home.start("send", "work", `{{run first ${script}}}`);
  await asking.shows("holdfast approve");
  await home.run("approve", "work");
  expect((await asking.done).stderr).toContain("Permission allowed by the command line.");
  for (const deed of ["answer its own question", "create wide", "get the inspector"])
    expect(model.requestFor("first").text).toContain(`The agent of work cannot ${deed}`);
  expect(await home.json("list")).toMatchObject([{ name: "work" }]);
});
