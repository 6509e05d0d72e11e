import { z } from "zod";

/** Who gave an answer. `handler` is `onPermission`, and `http` any client of the socket but the command line. */
export const Answerer = z.discriminatedUnion("kind", [
  z.object({ kind: z.enum(["library", "handler", "cli", "page", "http"]) }),
  z.object({ kind: z.literal("chat"), platform: z.string(), sender: z.string().optional() }),
  z.object({ kind: z.literal("schedule"), schedule: z.string() }),
  z.object({ kind: z.literal("agent"), session: z.string() }),
]);
export type Answerer = z.output<typeof Answerer>;

const NAMES = {
  library: "the host program",
  handler: "the host's onPermission",
  cli: "the command line",
  page: "the inspector",
  http: "an HTTP client",
};

function describe(by: Answerer): string {
  if (by.kind === "chat") return by.sender ? `${by.sender} on ${by.platform}` : `the platform ${by.platform}`;
  if (by.kind === "schedule") return `the schedule ${by.schedule}`;
  return by.kind === "agent" ? `the agent of ${by.session}` : NAMES[by.kind];
}

/** "allowed by the command line", or "expired". */
export const describeAnswer = ({ answer, by }: { answer: string; by?: Answerer | undefined }): string =>
  by ? `${answer} by ${describe(by)}` : answer;
