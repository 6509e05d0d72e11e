import mime from "mime";

/** In characters, each of up to four bytes. File systems take 255 bytes. */
const LONGEST_STEM = 50;

export const UNKNOWN_TYPE = "application/octet-stream";

/** The registry gives `.ts` to a video format and `.rs` to XML, which a coding agent never means. */
export const mimeTypeOf = (name: string): string =>
  /\.(m?ts|rs)$/i.test(name) ? "text/plain" : (mime.getType(name) ?? UNKNOWN_TYPE);

/**
 * A name that stays inside its folder, is not hidden, and is one plain word in a shell, a header and a prompt.
 * One without an extension gets that of `mimeType`.
 */
export function safeName(given: string | undefined, mimeType = UNKNOWN_TYPE): string {
  const last = (given ?? "").slice(-1000).split(/[\\/]/).at(-1) ?? "";
  const word = last.replace(/[^\p{L}\p{N}\p{M}._-]+/gu, "_").replace(/^[._-]*[.-]/, "");
  const [, stem = word, extension] = /^(.+?)((?:\.tar)?\.[a-z\d]{1,10})$/i.exec(word) ?? [];
  const usual = mimeType === UNKNOWN_TYPE || mimeType === "text/plain" ? null : mime.getExtension(mimeType);
  const unnamed = /^(image|audio|video)\//.exec(mimeType)?.[1] ?? "file";
  return ([...stem].slice(0, LONGEST_STEM).join("") || unnamed) + (extension ?? (usual ? `.${usual}` : ""));
}
