import { Form } from "./form.js";
import type { AgentOptions } from "./options.js";

/** The name of the built-in agent through which a workflow asks a person. No configured agent can have it. */
export const ASKER = "(workflow)";

/** How long its question stays open: as good as for ever, since its run has a deadline of its own. */
export const ASKER_PATIENCE = 100 * 365 * 86_400_000;

/** Its prompt is a form as JSON. The answer is in the turn's events, like that of any question. */
export const askerOptions: AgentOptions = {
  access: "read-only",
  async *run({ prompt, question }) {
    const { answer } = await question(Form.parse(JSON.parse(prompt)));
    yield `The question was ${answer}.`;
  },
};
