import { existsSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "smol-toml";
import { expect, test } from "vitest";
import { homeWithPhone } from "../chat/daemon.js";
import { chosenAgents } from "./packages.js";
import { installation } from "./world.js";

test.each(chosenAgents())("%s leaves the state directory with a chat's session", async (name) => {
  const { agent, model } = await installation(name);
  const { home, fake, say, sees } = await homeWithPhone();
  const chat = fake.openChat("direct");
  async function serve(place: object) {
    const phone = { ...fake.options, allow: [Number(fake.users.owner)], ...place };
    const agents = { real: { ...agent, access: "full" } };
    home.configure(stringify({ agents, pool: { spare: false }, platforms: { phone } }));
    await home.serve();
  }
  await serve({ cwd: home.stateDir });
  say(chat, "{{say first}}");
  await sees(chat, "answer-first");
  await home.run("shutdown");

  await serve({});
  say(chat, "{{run second touch made}}");
  await sees(chat, "answer-second");
  expect([home.stateDir, home.cwd].map((folder) => existsSync(join(folder, "made")))).toEqual([false, true]);
  const forgets = name === "gemini" || name === "opencode";
  expect(model.requestFor("second").orders).toEqual(forgets ? ["second"] : ["first", "second"]);
  if (forgets) await sees(chat, "a fresh one");
});
