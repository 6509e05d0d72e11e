import { Readable, Writable } from "node:stream";
import { agent, ndJsonStream, RequestError } from "@agentclientprotocol/sdk";
import { messageOf } from "../../machines/errors.js";
import { identifyAsEditor } from "../cli/client.js";
import { codeOf, EXIT, exitCodeOf } from "../cli/failure.js";
import { note } from "../cli/output.js";
import { LARGEST_PROMPT_BODY } from "../server/limits.js";
import { version } from "../version.js";
import { promptBlock } from "./content.js";
import type { AcpFlags } from "./sessions.js";
import { Threads } from "./threads.js";

const ACP_ERROR = { invalidParams: -32602, internal: -32603, notFound: -32002 };

/** Editors show an error's message, and the SDK would put "Internal error" there. */
async function explaining<Result>(work: () => Promise<Result>): Promise<Result> {
  try {
    return await work();
  } catch (error) {
    const code = codeOf(error);
    const fault = exitCodeOf(error) === EXIT.usage ? "invalidParams" : code === "not_found" ? "notFound" : "internal";
    throw new RequestError(ACP_ERROR[fault], messageOf(error), { code });
  }
}

/** Serves one editor until it leaves. Its sessions stay with the daemon. */
export async function serveAcp(flags: AcpFlags): Promise<void> {
  if (process.stdin.isTTY) note("This speaks ACP, and is for an editor to start. Ctrl+C ends it.");
  identifyAsEditor();
  const threads = new Threads(flags);
  const connection = agent({ name: "holdfast" })
    .onRequest("initialize", ({ params }) => {
      threads.capabilities = params.clientCapabilities ?? {};
      return {
        protocolVersion: 1,
        agentInfo: { name: "holdfast", title: "Holdfast", version: version() },
        authMethods: [],
        agentCapabilities: {
          loadSession: true,
          // The daemon fits each file to what its agent takes.
          promptCapabilities: { image: true, audio: true, embeddedContext: true },
          sessionCapabilities: { list: {}, resume: {}, close: {} },
        },
      };
    })
    .onRequest("session/new", ({ params, client }) => explaining(() => threads.create(client, params)))
    .onRequest("session/load", ({ params, client }) =>
      explaining(() => threads.reopen(client, params.sessionId, { withHistory: true })),
    )
    .onRequest("session/resume", ({ params, client }) =>
      explaining(() => threads.reopen(client, params.sessionId, { withHistory: false })),
    )
    .onRequest("session/list", ({ params }) => explaining(() => threads.list(params.cwd)))
    .onRequest("session/prompt", ({ params }) =>
      explaining(() => threads.use(params.sessionId).prompt(params.prompt.map(promptBlock))),
    )
    .onNotification("session/cancel", ({ params }) => threads.cancel(params.sessionId))
    .onRequest("session/set_config_option", ({ params }) =>
      explaining(() => threads.use(params.sessionId).options.set(params.configId, String(params.value))),
    )
    .onRequest("session/set_mode", ({ params }) =>
      explaining(async () => void (await threads.use(params.sessionId).options.set("mode", params.modeId))),
    )
    .onRequest("session/close", ({ params }) => threads.leave(params.sessionId))
    .connect(
      ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin), {
        maxMessageBytes: LARGEST_PROMPT_BODY,
      }),
    );

  for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"]) process.once(signal, () => connection.close());
  await connection.closed;
  await threads.leaveAll();
  process.exit();
}
