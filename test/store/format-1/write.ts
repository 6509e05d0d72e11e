// Run in a checkout of the release: `npx tsx write.ts STATE_DIR WORK_DIR [POSTGRES_URL]`. It ends by killing itself.
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { createSystem, PlatformError } from "../../../src/index.js";
import { createWorld } from "./world.js";

const [stateDir, cwd, url] = process.argv.slice(2);
const world = createWorld(cwd, {
  answering: ({ prompt, signal }) => prompt.startsWith("long") && once(signal, "abort"),
  downloading: () => new Promise(() => {}),
  sending(text) {
    if (text.includes("undelivered")) throw new PlatformError("passing", "The platform is down.");
  },
});
const system = await createSystem({ ...world.options, stateDir, ...(url && { store: { url, node: "a" } }) });
const settle = () => sleep(700);
const run = async (session, text, id?) => (await session.send(text, { id })).outcome;

const review = await system.session("review", { cwd, access: "read-only", model: "small" });
await run(review, "first", "turn-1");
await run(review, "it's\n“second” 🙂", "turn-2");
await run(await system.get("ops"), "check the disks");

const closed = await system.session("finished", { cwd });
await run(closed, "last words");
await closed.close();

const held = await system.session("held", { cwd });
await held.send("long, then paused", { id: "paused" });
await held.send("behind the pause", { id: "behind" });
await settle();
await held.pause();

const busy = await system.session("busy", { cwd });
await busy.send("long, then killed", { id: "killed" });
await busy.send("queued", { id: "queued" });

await system.schedules.wait("nightly", (await system.schedules.run("nightly", { id: "run-1" })).id);
await system.schedules.add("reminder", { every: "1h", prompt: "remind", session: "busy" });
await system.schedules.pause("reminder");
await system.schedules.run("reminder", { id: "run-2" });

for (const message of [
  ["alice", "1", "hello"],
  ["alice", "2", "undelivered"],
  ["bob", "3", "long in chat"],
  ["bob", "4", "waiting in chat"],
  ["carol", "5", "with a file", [{ ref: "file-1", name: "notes.txt", mimeType: "text/plain" }]],
  ["carol", "6", "behind the file"],
]) {
  await world.say(...message);
  await settle();
}
process.kill(process.pid, "SIGKILL");
