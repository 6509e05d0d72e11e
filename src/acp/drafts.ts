import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { stateDirectory } from "../../actors/state-directories.js";
import { lockFile } from "../../actors/store/file-lock.js";
import type { SessionStatus, SessionSummary } from "../../machines/session/status.js";
import { call, route } from "../cli/client.js";
import { codeOf } from "../cli/failure.js";
import { countTurns } from "./sessions.js";

/**
 * A draft is the session of a thread in which nothing has been done. Editors open one whenever their panel appears, and
 * some end their agent with SIGKILL. So each has a file with its name, locked for as long as its editor is there.
 */
export class Drafts {
  readonly #folder = join(stateDirectory(), "drafts");
  readonly #unlock = new Map<string, (() => void) | undefined>();

  add({ id, name }: SessionStatus): void {
    mkdirSync(this.#folder, { recursive: true, mode: 0o700 });
    this.#unlock.set(id, lockFile(this.#fileOf(id)));
    writeFileSync(this.#fileOf(id), name);
  }

  has({ id, state, lastTurn }: SessionSummary): boolean {
    return state === "idle" && !lastTurn && existsSync(this.#fileOf(id));
  }

  /** Makes it a session like any other. */
  keep(id: string): void {
    rmSync(this.#fileOf(id), { force: true });
    this.release(id);
  }

  release(id: string): void {
    this.#unlock.get(id)?.();
    this.#unlock.delete(id);
  }

  /** Closes the drafts that no editor has open. One that cannot be closed now is left for the next time. */
  async closeAbandoned(): Promise<void> {
    for (const id of existsSync(this.#folder) ? readdirSync(this.#folder) : []) await this.#close(id).catch(() => {});
  }

  async #close(id: string) {
    const unlock = lockFile(this.#fileOf(id));
    if (!unlock) return;
    try {
      const path = route`/v1/sessions/${id}`;
      const isRenamed = (await call<SessionStatus>("GET", path)).name !== readFileSync(this.#fileOf(id), "utf8");
      if (!isRenamed && (await countTurns(id, 1)) === 0) await call("POST", `${path}/close`, { turn: null });
    } catch (error) {
      if (codeOf(error) !== "not_found") throw error;
    } finally {
      unlock();
    }
    this.keep(id);
  }

  #fileOf(id: string) {
    return join(this.#folder, id);
  }
}
