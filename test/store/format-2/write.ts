// Run in a checkout of the release: `npx tsx write.ts STATE_DIR REPOSITORY [POSTGRES_URL]`. It ends by killing itself.
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { createSystem } from "../../../src/index.js";
import { createWorld } from "./world.js";

const [stateDir, cwd, url] = process.argv.slice(2);
const world = createWorld(cwd, {
  answering: ({ prompt, signal }) => prompt.startsWith("long") && once(signal, "abort"),
});
const system = await createSystem({ ...world.options, stateDir, ...(url && { store: { url, node: "a" } }) });
const settle = () => sleep(3000);

const review = await system.session("review", { cwd, model: "small" });
for await (const event of await review.send("ask", { id: "asked" }))
  if (event.type === "permission") await review.approve(event.id, { remember: true });

await system.session("branch", { cwd, worktree: true, setup: "touch prepared" });

const desk = await system.session("desk", { cwd });
await desk.send("long and unwatched");
await desk.send("queued", { id: "queued" });

for (const id of ["done", "failed"]) await system.workflows.start("ship", { id, cwd, input: { task: id } });
await system.schedules.run("nightly", { id: "run-1" });
await settle();
await world.say("alice", "1", "boss: conduct");
await world.say("bob", "2", "/workflow ship typed");
await settle();
for (const [id, answer] of Object.entries({ done: "approve", failed: "deny" })) {
  const asking = await system.get(`${id}.question-2`);
  await asking[answer]((await asking.status()).questions[0].id);
}
await settle();
process.kill(process.pid, "SIGKILL");
