import { z } from "zod";

/** Who gave an answer. `handler` is `onPermission`, and `http` any client of the socket but the command line and an editor. */
export const Answerer = z.discriminatedUnion("kind", [
  z.object({ kind: z.enum(["library", "handler", "cli", "editor", "page", "http"]) }),
  z.object({ kind: z.literal("chat"), platform: z.string(), sender: z.string().optional() }),
  z.object({ kind: z.literal("schedule"), schedule: z.string() }),
  z.object({ kind: z.literal("workflow"), run: z.string() }),
  z.object({ kind: z.literal("agent"), session: z.string() }),
]);
export type Answerer = z.output<typeof Answerer>;
