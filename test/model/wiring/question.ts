import { expect } from "vitest";
import { Secrets } from "../../../actors/secrets.js";
import { Questions } from "../../../actors/session/questions.js";
import { CoreOptions } from "../../../machines/options.js";
import { FRESH } from "../../../src/testing/charts/session.js";

export default function wire({ scope, clock, input }) {
  const options = CoreOptions.parse({ agents: { one: { preset: "demo" } }, timeouts: { permission: input.deadline } });
  const told = [];
  const questions = new Questions(
    scope,
    { options: () => options, secrets: new Secrets(), ownerSettings: new Map(), lineage: { rootOf() {} } },
    {
      record: () => FRESH.record,
      source: () => ({}),
      changed() {},
      keep() {},
      refused() {},
      tell: (event) => told.push(event),
    },
  );
  const answers = [];
  questions.ask({ title: "Deploy?", kind: "execute" }, scope.signal).then((answer) => answers.push(answer));
  const [{ id }] = told;
  let expiresAfter = input.deadline;
  return {
    moves: {
      answer: ({ answer }) => expect(questions.settle(id, { answer })).toBe(true),
      shorten({ deadline }) {
        expect(questions.shorten(id, expiresAfter + 1), "no deadline is put off").toBe(false);
        expect(questions.shorten(id, deadline)).toBe(true);
        expiresAfter = deadline;
      },
    },
    check({ name, event }) {
      if (name === "start" || name === "shorten") return expect(answers).toEqual([]);
      const answer = event.answer ?? "expired";
      expect(questions.settle(id, { answer: "allowed" }), "a late answer authorises nothing").toBe(false);
      expect(answers).toEqual([{ answer }]);
      expect(told.slice(1)).toEqual([{ type: "answer", id, answer }]);
      expect(clock.awake).toBe(answer === "expired" ? expiresAfter : 0);
    },
  };
}
