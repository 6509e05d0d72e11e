import { createHash, randomUUID } from "node:crypto";
import {
  lstatSync,
  lutimesSync,
  mkdirSync,
  readdirSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname, join } from "node:path";
import { mimeTypeOf } from "../../machines/files/names.js";
import type { KeptFile } from "../../machines/session/events.js";
import { attempt, canonical } from "../paths.js";

/** The folders of the state directory for what agents gave, and for what they were given. */
export const AREAS = ["files", "uploads"] as const;
/** Holds the uploads that are kept outside the state directory. */
export const OUTSIDE_FOLDER = "holdfast-uploads";

const FILE_ID = /^[\da-f]{24}$/;

export const fileIdOf = (session: string, name: string, bytes: Uint8Array) =>
  createHash("sha256").update(`${session}/${name}/`).update(bytes).digest("hex").slice(0, 24);

/** One session's files on this machine, each at `AREA/SESSION/ID/NAME`. Every name has passed `safeName`. */
export class SessionFiles {
  constructor(
    private readonly stateDir: string,
    private readonly session: string,
  ) {}

  /** Keeps a file from the agent. It is on disk when this returns. */
  keep(name: string, bytes: Uint8Array, now: number): KeptFile {
    const id = fileIdOf(this.session, name, bytes);
    const folder = this.#folder("files", id);
    const path = writeWhole(folder, name, bytes);
    stamp(folder, now);
    return { id, path, name, mimeType: mimeTypeOf(name), size: bytes.length };
  }

  find(id: string): KeptFile | undefined {
    if (!FILE_ID.test(id)) return undefined;
    const folder = this.#folder("files", id);
    const name = attempt(() => readdirSync(folder))?.find((entry) => !entry.startsWith("."));
    if (!name) return undefined;
    const path = join(folder, name);
    const found = attempt(() => lstatSync(path));
    return found?.isFile() ? { id, path, name, mimeType: mimeTypeOf(name), size: found.size } : undefined;
  }

  /** Saves a file for the agent, and returns its path. One that goes to `outside` is linked to, for retention. */
  saveUpload(name: string, bytes: Uint8Array, now: number, outside?: string): string {
    const id = fileIdOf(this.session, name, bytes);
    const entry = this.#folder("uploads", id);
    const folder = outside ? join(outside, OUTSIDE_FOLDER, id) : entry;
    if (outside) {
      mkdirSync(dirname(entry), { recursive: true, mode: 0o700 });
      rmSync(entry, { recursive: true, force: true });
      symlinkSync(folder, entry);
    }
    const path = writeWhole(folder, name, bytes);
    stamp(entry, now);
    return path;
  }

  /** The folder of this session's uploads, if it holds any that are no links to elsewhere. */
  ownUploadFolders(): string[] {
    const folder = this.#folder("uploads", "");
    return attempt(() => readdirSync(folder, { withFileTypes: true }))?.some((entry) => entry.isDirectory())
      ? [folder]
      : [];
  }

  /** Whether a canonical path is one of this session's uploads, or the folder of one. */
  isUpload(path: string): boolean {
    return [path, dirname(path)].some((folder) => {
      const id = basename(folder);
      return FILE_ID.test(id) && canonical(this.#folder("uploads", id)) === folder;
    });
  }

  #folder(area: (typeof AREAS)[number], id: string) {
    return join(this.stateDir, area, this.session, id);
  }
}

function writeWhole(folder: string, name: string, bytes: Uint8Array): string {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const [unfinished, path] = [join(folder, `.${randomUUID()}`), join(folder, name)];
  try {
    writeFileSync(unfinished, bytes, { mode: 0o600, flag: "wx", flush: true });
    renameSync(unfinished, path);
  } finally {
    rmSync(unfinished, { force: true });
  }
  return path;
}

/** Retention reads a file's age from its folder, by the system's clock. */
const stamp = (folder: string, now: number) => lutimesSync(folder, new Date(now), new Date(now));
