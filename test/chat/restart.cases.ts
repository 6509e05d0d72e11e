import { expect, test } from "vitest";
import { fakeAgent } from "../fakes/faulty-agent.js";
import { homeWithPhone, kill } from "./daemon.js";
import { simulated } from "./harness.js";

test("a question that outlives the chat keeps its one card, whose buttons work", async () => {
  const { host, fake, chat, say } = await simulated();
  host.agent.when("deploy", { ask: "Deploy" });
  await say("deploy");
  await host.clock.advance(5000);
  const cards = () => fake.posts(chat.chat).filter(({ text }) => text.includes("Deploy"));
  const [{ buttons }] = cards();

  host.fail("chat");
  await host.clock.advance(10_000);
  expect(cards()).toMatchObject([{ buttons }]);
  fake.press(chat, buttons[0].data, "owner");
  await host.clock.advance(5000);
  expect(fake.answers).toEqual(["Allowed."]);
  expect(cards()).toMatchObject([{ text: expect.stringContaining("Allowed") }]);
  expect(cards()[0].buttons ?? []).toEqual([]);
});

test.each(["crash", "stop"])("after a %s, the chat gets the answer of the turn that carries on", async (how) => {
  const { host, say, texts } = await simulated();
  await host.restart({ agents: { scripted: { run: host.agent.run, afterInterruption: "continue" } } });
  host.agent.when("long", { hold: true, stubborn: true }).when("carry on", { reply: "finished" });
  await say("long");
  await host.clock.until(host.agent.received("long"));
  await host[how]();
  await host.restart();
  await host.clock.advance(10_000);
  expect(texts()).toEqual([expect.stringMatching(/Interrupted.*asked to carry on/), "finished"]);
});

test.each(["kill -9", "restart --daemon"])("a preview and a question's buttons carry on across %s", async (how) => {
  let agent: ReturnType<typeof fakeAgent>;
  const { home, fake, say, sees, posts } = await homeWithPhone(
    ({ root }) => {
      agent = fakeAgent(root);
      return { agents: { fake: agent.options }, timeouts: { handover: "1m" } };
    },
    { pace: 0 },
  );
  const daemon = await home.serve();
  const chat = fake.openChat("direct");
  const work = [{ say: "before " }, { ask: { title: "Deploy" } }, { wait: "script" }, { say: " after" }];
  agent.rescript({ "session/prompt go": [...work, { result: { stopReason: "end_turn" } }] });
  say(chat, "go");
  const [preview, card] = [await sees(chat, "before"), await sees(chat, "Deploy")];
  // A send that a kill cuts short is repeated.
  await expect.poll(async () => (await home.http.get("/v1/platforms")).body[0].outbox.pending).toBe(0);

  if (how === "kill -9") await kill(daemon).then(home.serve);
  else await home.run("restart", "--daemon");
  fake.press(card, card.buttons[0].data, fake.users.owner);
  await sees(chat, "allow_once");
  agent.rescript({});
  await sees(chat, "after");
  expect(posts(chat)).toMatchObject([preview, card].sort((a, b) => a.id - b.id).map(({ id }) => ({ id })));
  expect(posts(chat, "Deploy")).toMatchObject([{ text: expect.stringContaining("Allowed"), buttons: [] }]);
});
