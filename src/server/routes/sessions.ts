import { isAbsolute } from "node:path";
import type { Context } from "hono";
import { z } from "zod";
import type { Session } from "../../../actors/session/api.js";
import type { SessionHandle } from "../../../actors/session/handle.js";
import { Values } from "../../../machines/agent/form.js";
import { HoldfastError } from "../../../machines/errors.js";
import { SessionOptions } from "../../../machines/options.js";
import { ApproveArguments, DenyArguments, SetArguments } from "../../../machines/session/arguments.js";
import { MergeArguments } from "../../../machines/workspace/changes.js";
import { callerOf } from "../caller.js";
import type { Routes } from "../host.js";
import { Flag, namedSession, Page, readBody, readQuery, SeenTurn } from "../request.js";

/** The daemon's own directory means nothing to a client. */
export const Directory = z
  .string()
  .refine((path) => isAbsolute(path) || /^~(\/|$)/.test(path), "expected an absolute path");

const Listing = Page.extend({ all: Flag, worktrees: Flag });
const NewSession = SessionOptions.extend({ cwd: Directory });
const Adoption = z.strictObject({ agent: z.string().optional(), cwd: Directory, conversation: z.string().optional() });
const Signalling = z.strictObject({ turn: SeenTurn });
const Answering = z.strictObject({ values: Values.default({}) });
const Forgetting = z.strictObject({ id: z.string().optional() });
const Diffing = z.strictObject({ stat: Flag });
const Renaming = z.strictObject({ name: z.string() });

export const sessionRoutes: Routes = (app, { system }) => {
  /** Adds a route that changes a session, and answers with the status that the change left. */
  function control(path: string, change: (session: SessionHandle, c: Context) => Promise<unknown>, method = "POST") {
    app.on(method, `/v1/sessions/:name${path}`, async (c) => {
      const session = await namedSession(c, system);
      await change(session, c);
      return c.json(await session.status());
    });
  }

  app.get("/v1/sessions", async (c) => c.json(await system.list(readQuery(c, Listing))));

  app.get("/v1/sessions/:name", async (c) => c.json(await (await namedSession(c, system)).status()));

  app.put("/v1/sessions/:name", async (c) => {
    const session = await system.session(c.req.param("name"), await readBody(c, NewSession), callerOf(c));
    return c.json(await session.status());
  });

  control("", async (session, c) => session.set(await readBody(c, SetArguments)), "PATCH");

  app.post("/v1/sessions/:name/adopt", async (c) => {
    const session = await system.adopt(c.req.param("name"), await readBody(c, Adoption), callerOf(c));
    return c.json(await session.status());
  });

  control("/rename", async (session, c) => session.rename((await readBody(c, Renaming)).name));

  for (const signal of ["cancel", "pause", "play", "restart", "reset", "close"] as const) {
    control(`/${signal}`, async (session, c) => {
      const { turn } = await readBody(c, Signalling);
      await session.command({ type: signal, seenTurn: turn });
    });
  }

  app.get("/v1/sessions/:name/diff", async (c) =>
    c.json(await (await namedSession(c, system)).diff(readQuery(c, Diffing))),
  );

  app.post("/v1/sessions/:name/merge", async (c) =>
    c.json(await (await namedSession(c, system)).merge(await readBody(c, MergeArguments))),
  );

  control("/discard", (session) => session.discard());

  const ANSWERS = {
    approve: async (session, id, c) => session.approve(id, await readBody(c, ApproveArguments)),
    deny: async (session, id, c) => session.deny(id, await readBody(c, DenyArguments)),
    answer: async (session, id, c) => session.answer(id, (await readBody(c, Answering)).values),
  } satisfies Record<string, (session: Session, id: string, c: Context) => Promise<boolean>>;
  for (const [verb, answer] of Object.entries(ANSWERS)) {
    control(`/questions/:id/${verb}`, async (session, c) => {
      if (await answer(session, c.req.param("id") ?? "", c)) return;
      throw new HoldfastError(
        "question_expired",
        "That question was answered already, or is no longer asked. This answer changed nothing.",
      );
    });
  }

  control("/forget", async (session, c) => session.forget((await readBody(c, Forgetting)).id));
};
