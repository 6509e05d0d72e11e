import { closeSync, constants, fstatSync, openSync, readSync, statSync } from "node:fs";
import { basename } from "node:path";
import type { GivenFile } from "../../machines/agent/content.js";
import { messageOf } from "../../machines/errors.js";
import { pathInLink } from "../../machines/files/links.js";
import { mediaTypeOf } from "../../machines/files/media.js";
import { safeName } from "../../machines/files/names.js";
import { describeSize } from "../../machines/files/size.js";
import type { TranscriptEvent } from "../../machines/session/events.js";
import type { SessionRecord } from "../../machines/session/records.js";
import type { Clock } from "../clock.js";
import { fileIdOf, SessionFiles } from "../files/session-files.js";
import { attempt, contains, landingOf } from "../paths.js";
import { hiddenIn } from "../workspace/sandbox-hidden.js";
import { currentSettings } from "./connection.js";
import { directoryOf } from "./directory.js";
import type { SessionServices } from "./services.js";

/** In one turn. Their bytes together have `limits.replySize`. */
const MOST_FILES = 200;
/** In one turn. Each is looked up in the file system. */
const MOST_LINKS = 1000;

/** Keeps the files that the agent gives in one run or activity. Each method returns what to tell the turn's readers. */
export class AgentFiles {
  readonly #ids = new Set<string>();
  readonly #links = new Set<string>();
  #bytes = 0;
  #hidden: string[] | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly services: SessionServices,
    private readonly record: SessionRecord,
  ) {}

  get isEmpty(): boolean {
    return this.#ids.size === 0;
  }

  /** A file that a tool's updates repeat is told once. */
  keep({ name: given, mimeType, data, parent }: GivenFile): TranscriptEvent | undefined {
    const { secrets, stateDir } = this.services;
    const bytes = typeof data === "string" ? Buffer.from(data, "base64") : Buffer.from(data);
    const name = safeName(given && secrets.mask(given), mediaTypeOf(bytes) ?? mimeType);
    const id = fileIdOf(this.record.id, name, bytes);
    if (bytes.length === 0 || this.#ids.has(id) || this.#ids.size > MOST_FILES) return undefined;
    this.#ids.add(id);
    if (this.#ids.size > MOST_FILES)
      return leftOut(`${name}, like any further file,`, `a turn keeps ${MOST_FILES} files`);
    if (bytes.length > this.#room) return this.#tooLarge(name);
    if (secrets.areIn(bytes)) return leftOut(name, "it holds a configured secret");
    try {
      const file = new SessionFiles(stateDir, this.record.id).keep(name, bytes, this.clock.now());
      this.#bytes += bytes.length;
      return { type: "file", ...file, ...(parent && { parent }) };
    } catch (error) {
      return leftOut(name, messageOf(error));
    }
  }

  /** Copies the file that a link names, if it is an ordinary one in the session's directory. Any other link is only text. */
  keepLinked(link: string, parent?: string): TranscriptEvent | undefined {
    const path = pathInLink(link);
    if (!path || this.#links.size >= MOST_LINKS || this.#links.has(`${parent} ${path}`)) return undefined;
    this.#links.add(`${parent} ${path}`);
    const directory = directoryOf(this.services, this.record);
    const landing = () => {
      const real = directory.isOrdinaryFile(path) ? landingOf(this.record.cwd, path) : undefined;
      return real && !this.#isHidden(real) ? real : undefined;
    };
    const real = landing();
    const flags = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK;
    const descriptor = real && attempt(() => openSync(real, flags));
    if (typeof descriptor !== "number") return undefined;
    const name = this.services.secrets.mask(basename(path));
    try {
      // The agent may have put a link in the place of a folder between the check and the opening.
      const [opened, named] = [fstatSync(descriptor), statSync(landing() ?? "", { throwIfNoEntry: false })];
      if (!opened.isFile() || opened.ino !== named?.ino || opened.dev !== named.dev) return undefined;
      if (opened.size > this.#room) return this.#tooLarge(safeName(name));
      const bytes = Buffer.alloc(opened.size);
      return this.keep({ type: "file", name, data: bytes.subarray(0, readSync(descriptor, bytes)), parent });
    } catch (error) {
      return leftOut(safeName(name), messageOf(error));
    } finally {
      closeSync(descriptor);
    }
  }

  #isHidden(real: string): boolean {
    const { sandbox } = currentSettings(this.services, this.record);
    this.#hidden ??= sandbox && hiddenIn(this.record.cwd, sandbox, this.services.stateDir);
    return this.#hidden?.some((place) => contains(place, real)) ?? false;
  }

  get #room() {
    return this.services.options().limits.replySize - this.#bytes;
  }

  #tooLarge(name: string) {
    const limit = describeSize(this.services.options().limits.replySize);
    return leftOut(name, `a turn's files may have ${limit} together (limits.replySize)`);
  }
}

const leftOut = (name: string, why: string): TranscriptEvent => ({
  type: "notice",
  code: "file_left_out",
  message: `The file ${name} was left out: ${why}.`,
});
