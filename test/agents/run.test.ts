import { existsSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "smol-toml";
import { expect, test } from "vitest";
import { createHome } from "../cli/home.js";
import { chosenAgents } from "./packages.js";
import { installation } from "./world.js";

test.each(chosenAgents())(
  "%s under `holdfast run` is refused, allowed and ended, and leaves no process",
  async (name) => {
    const { agent, processes } = await installation(name);
    const home = createHome(stringify({ agents: { real: agent }, pool: { spare: false } }));
    const made = (file: string) => existsSync(join(home.cwd, file));

    const refused = await home.run("run", "{{run first touch refused}}");
    expect([refused.code, made("refused"), processes()], refused.stderr).toEqual([3, false, []]);

    const busy = home.start("run", "--access", "full", "{{run second touch begun && sleep 600}}");
    await expect.poll(() => made("begun")).toBe(true);
    busy.child.kill("SIGTERM");
    expect([(await busy.done).code, processes()]).toEqual([143, []]);
  },
);
