import { openAsBlob } from "node:fs";
import type { RequestInit } from "undici";
import { type Finding, PlatformError, type Upload } from "../../../machines/chat/port.js";
import { messageOf } from "../../../machines/errors.js";
import { request } from "./network.js";

/** The request cannot have left this machine. */
const NEVER_SENT = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|ENETUNREACH|EHOSTUNREACH|UND_ERR_CONNECT_TIMEOUT)$/;
const PROXY_REFUSAL = /^Proxy response \((\d+)\)/;

/** For a request that got no usable answer. Addresses are left out, since they can hold a token. */
export function networkError(platform: string, error: unknown): PlatformError {
  if (error instanceof PlatformError) return error;
  const code = error instanceof Error && "code" in error ? String(error.code) : "";
  const status = PROXY_REFUSAL.exec(messageOf(error))?.[1];
  if (status || code === "UND_ERR_PRX_CONN") {
    const cause = status ? `answered with status ${status}` : "closed the connection";
    return new PlatformError("passing", `${platform} was not reached: the proxy ${cause}.`);
  }
  if (error instanceof Error && error.cause instanceof Error) return networkError(platform, error.cause);
  const cause = messageOf(error).replace(/https?:\/\/\S+/g, "its address") || code || "the connection broke";
  return new PlatformError(NEVER_SENT.test(code) ? "passing" : "uncertain", `${platform} did not answer: ${cause}`);
}

/** Any server error but 503 can come after the work was done. */
export const serverError = (platform: string, status: number) =>
  new PlatformError(status === 503 ? "passing" : "uncertain", `${platform} answered with status ${status}.`);

export async function fetchFile(platform: string, url: string, init: RequestInit) {
  const response = await request(url, init).catch((error) => Promise.reject(networkError(platform, error)));
  if (response.ok && response.body) return { body: response.body, type: response.headers.get("content-type") ?? "" };
  await response.body?.cancel();
  if (response.status >= 500 || response.status === 429) throw serverError(platform, response.status);
  throw new PlatformError("rejected", `${platform} refused the download with status ${response.status}.`);
}

/** The file is read as it is sent. */
export async function openUpload({ path, name, mimeType }: Upload): Promise<Blob> {
  try {
    return await openAsBlob(path, { type: mimeType });
  } catch {
    throw new PlatformError("rejected", `${name} can no longer be read.`);
  }
}

/** Makes one finding out of a check that throws. */
export const finding = (check: Promise<Finding[]>): Promise<Finding[]> =>
  check.catch((error) => [{ ok: false, message: messageOf(error) }]);

/** For a read of something that may be deleted or forbidden. */
export function unlessRejected(error: unknown): undefined {
  if (error instanceof PlatformError && error.kind === "rejected") return undefined;
  throw error;
}
