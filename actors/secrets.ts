import { secretParts } from "../machines/agent/environment.js";
import type { Secret } from "../machines/values.js";
import type { Logger } from "./observe/log.js";

export const MASK = "[secret]";
/** From this length on, a value is masked wherever it stands. */
const LONG = 8;
/** So is a shorter credential of this length, unless it could be a word or a number. */
const DISTINCTIVE = 6;
const ORDINARY = /^(\p{L}\p{Ll}*|\p{Lu}+|[\d.]+)$/u;
/** What stands between a name and its value in a shell, a header, JSON, YAML or TOML. */
const ASSIGNMENTS = ["=", " = ", ": ", '":', '": ', "': "].flatMap((sign) =>
  ["", '"', "'"].map((quote) => sign + quote),
);

const TOKEN_REST = "[\\da-f-]{0,100}";

/** The frame of a key is the same for all keys. */
const ARMOUR = /^-----[A-Z\d ]+-----$/;
/** The blank line between two messages. */
const LONGEST_BREAK = 2;
/** Fields of events and outcomes that programs act on. A secret may happen to equal one. */
const PROTOCOL_FIELDS = new Set([
  "type",
  "id",
  "kind",
  "status",
  "code",
  "reason",
  "stage",
  "limit",
  "joined",
  "parent",
]);

/** A text that gives a secret away, and what is shown instead. */
type Disclosure = readonly [text: string, masked: string];

const isDistinctive = (value: string) => value.length >= LONG || (value.length >= DISTINCTIVE && !ORDINARY.test(value));

/** JSON escapes a value, and a diff or a listing puts something before each of its lines. */
function spellings(value: string): string[] {
  const lines = value.split(/[\r\n]|\\[rn]/).map((line) => line.trim());
  const parts = [value, ...lines.filter((line) => isDistinctive(line) && !ARMOUR.test(line))];
  return parts.flatMap((part) => [part, JSON.stringify(part).slice(1, -1)]);
}

/** Masking "admin" or "1" everywhere would mangle ordinary text, so it is masked where it is shown as a credential. */
function disclosures(value: string, name: string): Disclosure[] {
  if (isDistinctive(value)) return spellings(value).map((text) => [text, MASK]);
  const leads = ["Bearer ", ...ASSIGNMENTS.map((assignment) => name + assignment)];
  return [[`:${value}@`, `:${MASK}@`], ...leads.map((lead) => [lead + value, lead + MASK] as const)];
}

/** Resolves secrets, and remembers them so that they can be masked in whatever is stored or shown. */
export class Secrets {
  /** Longest first, so that no secret is left half masked by a shorter one inside it. */
  #known = new Map<string, string>();

  /** The beginnings of tokens of which each session has its own. */
  readonly #tokenPrefixes = new Set<string>();

  /** For tokens that share a random `prefix` and go on in hexadecimal. However many there are, they cost as much as one. */
  rememberTokens(prefix: string): void {
    this.remember(prefix);
    this.#tokenPrefixes.add(prefix);
  }

  /** Throws if the variable is not set. `field` says where the secret was configured. */
  reveal(secret: Secret, field: string): string {
    const value = this.learn(secret);
    if (typeof secret !== "string" && !value)
      throw new Error(`${field} reads the environment variable ${secret.env}, which is not set.`);
    return value;
  }

  /** Empty if the variable is not set. */
  learn(secret: Secret): string {
    const value = typeof secret === "string" ? secret : (process.env[secret.env] ?? "");
    // A short value is more often a setting, such as "gpt-5" or "utf-8", than a credential.
    return value.length >= LONG ? this.remember(value) : value;
  }

  /** For an environment variable or a header, most of which hold nothing secret. */
  learnVariable(name: string, value: Secret): void {
    for (const part of secretParts(name, typeof value === "string" ? value : this.learn(value)))
      this.remember(part, name);
  }

  /** For what is known to be a credential. `name` is that of the variable or header that holds it. */
  remember(value: string, name = "password"): string {
    if ([...this.#tokenPrefixes].some((prefix) => value.startsWith(prefix))) return value;
    const fresh = value ? disclosures(value, name).filter(([text]) => !this.#known.has(text)) : [];
    if (fresh.length > 0) this.#known = new Map([...this.#known, ...fresh].sort(([a], [b]) => b.length - a.length));
    return value;
  }

  mask(text: string): string {
    let masked = text;
    for (const prefix of this.#tokenPrefixes)
      if (masked.includes(prefix)) masked = masked.replace(new RegExp(`${prefix}${TOKEN_REST}`, "g"), MASK);
    for (const [secret, shown] of this.#known) masked = masked.replaceAll(secret, () => shown);
    return masked;
  }

  /** For a file, which cannot be masked without damage. */
  areIn(bytes: Buffer): boolean {
    return [...this.#known.keys()].some((secret) => bytes.includes(secret) || bytes.includes(secret, "utf16le"));
  }

  /** Masks an event, a question or an outcome, except for the fields that identify or classify it. */
  maskContent<Value>(value: Value): Value {
    if (this.#known.size === 0) return value;
    if (typeof value === "string") return this.mask(value) as Value;
    if (Array.isArray(value)) return value.map((item) => this.maskContent(item)) as Value;
    if (typeof value !== "object" || value === null) return value;
    const isAnswer = "type" in value && value.type === "answer";
    const masked = Object.entries(value).map(([field, part]) => {
      if (PROTOCOL_FIELDS.has(field) || (isAnswer && (field === "answer" || field === "by"))) return [field, part];
      // A tool's arguments are content, whatever they are called.
      return [field, field === "input" ? this.maskAll(part) : this.maskContent(part)];
    });
    return Object.fromEntries(masked);
  }

  /** Masks every string and key inside plain data that is only read by people, such as a log's fields. */
  maskAll<Value>(value: Value): Value {
    if (this.#known.size === 0 || value === undefined) return value;
    return JSON.parse(JSON.stringify(value), (_, part) => {
      if (typeof part === "string") return this.mask(part);
      if (typeof part !== "object" || part === null || Array.isArray(part)) return part;
      return Object.fromEntries(Object.entries(part).map(([key, inner]) => [this.mask(key), inner]));
    });
  }

  /** How much of a stream's `text` can be masked and shown now, whatever comes after it. */
  safeLength(text: string): number {
    let safe = text.length;
    for (const prefix of this.#tokenPrefixes) {
      const at = text.includes(prefix) ? text.search(`${prefix}${TOKEN_REST}$`) : -1;
      if (at >= 0) safe = Math.min(safe, at);
    }
    for (let before = -1; before !== safe; ) {
      before = safe;
      for (const secret of this.#known.keys()) safe = startAcross(text, safe, secret);
    }
    return safe;
  }

  /** Removes the line breaks from each secret that begins before `cut`, as where a new message continues one. */
  rejoin(text: string, cut: number): string {
    let joined = text;
    for (const secret of text.includes("\n") ? this.#known.keys() : []) {
      const first = secret.charAt(0);
      for (let at = joined.indexOf(first); at >= 0 && at < cut; at = joined.indexOf(first, at + 1)) {
        const end = endOf(secret, joined, at);
        if (end > at + secret.length && end <= joined.length) joined = joined.slice(0, at) + secret + joined.slice(end);
      }
    }
    return joined;
  }

  /** A logger that masks, and whose own failure cannot disturb the caller. */
  guard(logger: Logger): Logger {
    const level = (name: keyof Logger) => (fields: Record<string, unknown>, message: string) => {
      try {
        const written: unknown = logger[name](this.maskAll(fields), this.mask(message));
        if (written instanceof Promise) written.catch(() => {});
      } catch {
        // There is nowhere left to report it.
      }
    };
    return { debug: level("debug"), info: level("info"), warn: level("warn"), error: level("error") };
  }
}

/** Where `secret` ends if it begins at `at`, across line breaks: infinity if `text` ends first, -1 if it is not there. */
function endOf(secret: string, text: string, at: number): number {
  let [position, matched, breaks] = [at, 0, 0];
  for (; matched < secret.length; position++) {
    if (position === text.length) return Number.POSITIVE_INFINITY;
    if (text[position] === secret[matched]) {
      matched++;
      breaks = 0;
    } else if (text[position] !== "\n" || ++breaks > LONGEST_BREAK) return -1;
  }
  return position;
}

/** Where `secret` begins, or may be beginning, so that it runs across `cut`. Otherwise `cut`. */
function startAcross(text: string, cut: number, secret: string): number {
  const first = secret.charAt(0);
  const earliest = cut - secret.length * (1 + LONGEST_BREAK);
  for (let at = text.indexOf(first, earliest); at >= 0 && at < cut; at = text.indexOf(first, at + 1)) {
    if (endOf(secret, text, at) > cut) return at;
  }
  return cut;
}
