import type { Socket } from "node:net";

/** The arguments of `getsockopt` that yield a peer's process number, which comes first in the result on both. */
const PEER_OPTIONS: Partial<Record<NodeJS.Platform, [level: number, option: number]>> = {
  linux: [1, 17], // SOL_SOCKET, SO_PEERCRED
  darwin: [0, 2], // SOL_LOCAL, LOCAL_PEERPID
};

let getsockopt: Promise<(...args: unknown[]) => number> | undefined;

/**
 * The process at the other end of a Unix socket, as the kernel knows it. Node has no call for this. It is 0 for a
 * process outside this one's container, or on another system than Linux and macOS, and nothing once the socket is closed.
 */
export async function peerOf(socket: Socket): Promise<number | undefined> {
  const option = PEER_OPTIONS[process.platform];
  if (!option) return 0;
  getsockopt ??= import("koffi").then(({ default: koffi }) =>
    koffi.load(null).func("int getsockopt(int, int, int, _Out_ void *, _Inout_ uint32_t *)"),
  );
  const call = await getsockopt;
  const { fd } = (socket as { _handle?: { fd: number } })._handle ?? {};
  const result = new Int32Array(3);
  return fd !== undefined && call(fd, ...option, result, [result.byteLength]) === 0 ? result[0] : undefined;
}
