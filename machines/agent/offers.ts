import { z } from "zod";

/** A setting that an agent offers for a conversation. Its model and its mode have the ids `model` and `mode`. */
export const AgentOption = z.object({
  id: z.string(),
  name: z.string(),
  /** ACP's category, such as `thought_level` for effort. */
  category: z.string().optional(),
  current: z.string().optional(),
  values: z.array(z.string()),
});
export type AgentOption = z.output<typeof AgentOption>;

/** A prompt that begins with a slash and the `name` runs it. */
export const AgentCommand = z.object({ name: z.string(), description: z.string(), hint: z.string().optional() });
export type AgentCommand = z.output<typeof AgentCommand>;

/** What an agent has said that it offers. */
export const Offers = z.object({ options: z.array(AgentOption), commands: z.array(AgentCommand) });
export type Offers = z.output<typeof Offers>;
