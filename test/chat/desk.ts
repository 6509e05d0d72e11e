import { settle } from "holdfast/testing";
import { simulated } from "./harness.js";

export const PHONE = "direct-phone";

/** On simulated time: the undeclared session `desk`, and an owner whose chat gets the notices. */
export async function atTheDesk(platform = {}, rest = {}) {
  const notify = { platform: "phone", chat: PHONE };
  const { host, fake } = await simulated({ allow: [], owners: ["owner"], ...platform }, { notify, ...rest });
  const desk = await host.system.session("desk");
  const posts = (chat = PHONE) => fake.posts(chat);
  return {
    ...{ host, fake, desk, posts },
    texts: (chat = PHONE) => posts(chat).map(({ text }) => text),
    async pass(time: string) {
      await settle();
      await host.clock.advance(time);
      await settle();
    },
    async say(text: string, more = {}) {
      fake.say({ chat: PHONE, from: "owner", text, ...more });
      await settle();
    },
    async press(post, from = "owner") {
      fake.press(post, post.buttons[0].data, from);
      await settle();
    },
    /** Begins a turn at the desk, which asks and then goes on until it is released. */
    async asks(title: string) {
      host.agent.when("work", { hold: true });
      const turn = await desk.send("work");
      const run = await host.agent.received("work");
      const answer = run.ask(title);
      await settle();
      return { turn, run, answer, id: (await desk.status()).questions[0].id };
    },
  };
}
