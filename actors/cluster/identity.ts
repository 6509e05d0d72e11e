import { hash, randomUUID } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { unescape as percentDecode } from "node:querystring";
import type { StoreOptions } from "../../machines/cluster/options.js";
import { HoldfastError, messageOf } from "../../machines/errors.js";
import type { Secrets } from "../secrets.js";

export const nodeName = (options: StoreOptions) => options.node ?? hostname();

/** Tells this state directory from any other, even one with the same path on a machine with the same name. */
export function instanceOf(stateDir: string): string {
  const file = join(stateDir, "node.id");
  if (!existsSync(file)) writeFileSync(file, randomUUID(), { mode: 0o600 });
  return hash("sha256", `${hostname()}\n${stateDir}\n${readFileSync(file, "utf8")}`);
}

/** The connection string. From here on its password is masked, and no error quotes any of it. */
export function revealUrl({ url = "" }: StoreOptions, secrets: Secrets): string {
  let revealed: string;
  try {
    revealed = secrets.reveal(url, "store.url").trim();
  } catch (error) {
    throw new HoldfastError("invalid_options", messageOf(error));
  }
  // A Unix socket's address has no host.
  const parts = URL.parse(revealed.replace("@/", "@localhost/"));
  // An "@" further on means that part of the password would be taken for the host or the database.
  const isCutShort = !parts?.username && revealed.includes("@") && !parts?.searchParams.has("user");
  if (!parts || !/^postgres(ql)?:$/.test(parts.protocol) || isCutShort || (parts.pathname + parts.hash).includes("@")) {
    throw new HoldfastError(
      "invalid_options",
      'store.url: expected "postgres://user:password@host:5432/database", with any of / ? # @ % in the password percent-encoded.',
    );
  }
  secrets.remember(percentDecode(parts.password));
  secrets.remember(parts.searchParams.get("password") ?? "");
  return revealed;
}
