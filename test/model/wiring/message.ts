import { expect } from "vitest";
import { ChatMessage } from "../../../actors/chat/message.js";
import { pendingCalls } from "../stage.js";

export default function wire({ scope, ends, path, input: { isPartial, rerunsLeft, workingEvery } }) {
  let isWorking = false;
  const platform = {
    adapter: { traits: { workingEvery }, receipts: { reruns: rerunsLeft } },
    core: { options: () => ({ sessions: {} }) },
    options: { owners: [] },
    outbox: { put: async () => {} },
  };
  const deliveries = () => ({ showWorking: (_, working) => (isWorking = working) });
  const record = { reruns: 0, message: { id: "1", chat: "chat", sender: {}, text: "Hello", partial: isPartial } };
  // Otherwise the wait for the next piece would end first.
  const delays = path.some(({ name }) => name === "after:allPieces") ? { nextPiece: () => 60_000 } : {};
  const message = new (class extends ChatMessage {
    get delays() {
      return delays;
    }
  })({ scope, platform, deliveries, sent: [] }, record);
  const steps = ["prepare", "submit", "obey", "storeAnswer", "storeRerun"];
  Object.assign(message, Object.fromEntries(steps.map((step) => [step, pendingCalls()])));
  Object.assign(message, { session: { status: pendingCalls() }, followTurn() {} });
  return {
    moves: Object.fromEntries(steps.map((step) => [`done:${step}`, ({ output }) => message[step].resolve(output)])),
    check({ name, snapshot }) {
      expect(isWorking).toBe(snapshot.matches({ accepted: "running" }));
      expect(ends).toHaveLength(Number(name === "after:storeDeadline"));
    },
  };
}
