import { hash } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Alert } from "../../machines/notify/notice.js";
import { attempt } from "../paths.js";

export interface PendingAlert {
  key: string;
  alert: Alert;
}

/** The alerts that `notify.command` has yet to take. They are files, since the command belongs to this machine. */
export class PendingAlerts {
  readonly #folder: string;

  constructor(stateDir: string) {
    this.#folder = join(stateDir, "unsent-notices");
  }

  add(pending: PendingAlert): void {
    mkdirSync(this.#folder, { recursive: true, mode: 0o700 });
    writeFileSync(this.#fileOf(pending.key), JSON.stringify(pending), { mode: 0o600, flush: true });
  }

  remove(key: string): void {
    attempt(() => rmSync(this.#fileOf(key)));
  }

  /** A file that a crash cut short was never marked as sent, so its notice comes again. */
  list(): PendingAlert[] {
    const names = attempt(() => readdirSync(this.#folder)) ?? [];
    return names.flatMap((name) => attempt(() => JSON.parse(readFileSync(join(this.#folder, name), "utf8"))) ?? []);
  }

  #fileOf(key: string) {
    return join(this.#folder, `${hash("sha256", key)}.json`);
  }
}
