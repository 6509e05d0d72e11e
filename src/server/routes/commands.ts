import { z } from "zod";
import { SESSION_COMMANDS, type SessionCommand } from "../../../actors/chat/session-commands.js";
import type { WorkflowReach } from "../../../actors/chat/workflow-command.js";
import { callerOf } from "../caller.js";
import type { Routes } from "../host.js";
import { namedSession, readBody } from "../request.js";

const SlashCommand = z.strictObject({
  command: z.enum(Object.keys(SESSION_COMMANDS) as SessionCommand[]),
  text: z.string().default(""),
});

export const commandRoutes: Routes = (app, { system }) => {
  app.post("/v1/sessions/:name/commands", async (c) => {
    const { command, text } = await readBody(c, SlashCommand);
    const session = await namedSession(c, system);
    const current = async () => session;
    const target = async () => (text ? namedSession(c, system, text) : session);
    const running = async () => [await target()];
    let run: string | undefined;
    const workflowReach = async (): Promise<WorkflowReach> => ({
      ...{ workflows: system.workflows, names: await system.workflows.names(), caller: callerOf(c) },
      includes: () => true,
      onStart(id) {
        run = id;
      },
      place: async () => ({ cwd: (await session.status()).cwd }),
    });
    const invocation = { text, prefix: "/", current, currentOrNew: current, target, running, workflowReach };
    const reply = await SESSION_COMMANDS[command](invocation);
    return c.json({ reply, run });
  });
};
