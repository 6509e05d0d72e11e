import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import type { Clock } from "../../actors/clock.js";
import type { Scope } from "../../actors/supervisor/scope.js";
import type { CoreOptions } from "../../machines/options.js";

const Stored = z.object({ port: z.int(), token: z.string(), at: z.number() });

/** While nothing listens, another user could take the port and read the page's token. So the token soon lapses. */
const VALID_FOR = 60_000;
const RENEW_EVERY = 20_000;

/** The inspector's chosen port and random token, left for the next host by one that can be handed over. */
export class LeftAddress {
  readonly #file: string;

  constructor(
    stateDir: string,
    private readonly clock: Clock,
    private readonly options: () => CoreOptions,
  ) {
    this.#file = join(stateDir, "inspector.json");
  }

  /** Nothing if none was left, or it has lapsed. */
  take(): z.output<typeof Stored> | undefined {
    try {
      const text = readFileSync(this.#file, "utf8");
      rmSync(this.#file);
      const left = Stored.parse(JSON.parse(text));
      return Math.abs(this.clock.now() - left.at) < VALID_FOR ? left : undefined;
    } catch {
      return undefined;
    }
  }

  /** Keeps the address fresh until the scope closes, and removes it then unless the host is handing over. */
  keep(scope: Scope, address: object, isHandingOver: () => boolean): void {
    if (this.options().timeouts.handover === 0) return;
    const renew = () => {
      scope.clock.setTimeout(renew, RENEW_EVERY);
      try {
        writeFileSync(this.#file, JSON.stringify({ ...address, at: this.clock.now() }), { mode: 0o600 });
      } catch {
        // On a full disk, the page needs a new address after the next restart.
      }
    };
    renew();
    scope.defer(() => isHandingOver() || rmSync(this.#file, { force: true }));
  }
}
