import { execFile } from "node:child_process";
import { createRequire } from "node:module";
import { promisify } from "node:util";
import { CliError } from "../cli/failure.js";
import { withDaemon } from "../cli/send/reconnect.js";

/** Some editors end all of their agent's descendants. A daemon whose parent has exited is not among those. */
async function startAsOrphan(): Promise<void> {
  const script = createRequire(import.meta.url).resolve("#dist/src/acp/start-daemon.js");
  const { stdout: problem } = await promisify(execFile)(process.execPath, [script]);
  if (problem) throw new CliError("no_daemon", problem);
}

/** Like `withDaemon`, with a daemon that outlives the editor. */
export const withLastingDaemon = <Result>(request: () => Promise<Result>) => withDaemon(request, startAsOrphan);
