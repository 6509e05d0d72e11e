import { type ChildProcess, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { readdirSync, unlinkSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { MOST_OUTPUT, SYSTEM_PATH } from "./agent-directory.js";
import { MARKER } from "./process-table.js";

const TOKEN = "held-";

/** A line dismisses it. The end of its input means that the host has gone. Whoever removes the token owns the agent. */
const SCRIPT = `read -r _ && exit
left=$1
while [ "$left" -gt 0 ]; do
  sleep 1 3>&- || exit
  left=$((left - 1))
  [ "$(du -sk "$6" | cut -f1)" -lt ${Math.floor(MOST_OUTPUT / 1024)} ] || break
done
rm "$2" || [ ! -d "$6" ] || exit
"$3" "$4" "$5"
rm -rf "$6"`;

export interface Holding {
  directory: string;
  /** The write end of the agent's input. */
  input: number;
  agentMarker: string;
  /** By this, the next host's sweep ends the holder. */
  ownMarker: string;
  /** How long the agent goes on without a host. */
  patience: number;
}

/** A shell that keeps an agent's input open while it has no host, and ends its tree if none comes. */
export class Holder {
  readonly #shell: ChildProcess;
  readonly #directory: string;
  readonly #token = `${TOKEN}${randomUUID()}`;

  constructor({ directory, input, agentMarker, ownMarker, patience }: Holding) {
    this.#directory = directory;
    const token = join(directory, this.#token);
    writeFileSync(token, "", { mode: 0o600 });
    const reaper = createRequire(import.meta.url).resolve("#dist/actors/agent/transport/reaper.js");
    const seconds = `${Math.ceil(patience / 1000)}`;
    const args = ["-c", SCRIPT, "holdfast-holder", seconds, token, process.execPath, reaper, agentMarker, directory];
    const env = { PATH: SYSTEM_PATH, [MARKER]: ownMarker };
    this.#shell = spawn("/bin/sh", args, { cwd: "/", env, detached: true, stdio: ["pipe", "ignore", "ignore", input] });
    // Without its holder, an agent merely ends with the host.
    for (const part of [this.#shell, this.#shell.stdin]) part?.on("error", () => {});
    this.#shell.unref();
  }

  /** Throws if an earlier holder has begun to end the agent. */
  takeOver(): void {
    const earlier = readdirSync(this.#directory).filter((name) => name.startsWith(TOKEN) && name !== this.#token);
    if (earlier.length === 0) throw new Error("it has been without a host for too long (timeouts.handover)");
    for (const name of earlier) unlinkSync(join(this.#directory, name));
  }

  dismiss(): void {
    if (this.#shell.stdin?.writable) this.#shell.stdin.end("\n");
  }

  /** Starts the wait for the next host. */
  leave(): void {
    this.#shell.stdin?.destroy();
  }
}
