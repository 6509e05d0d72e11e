import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { chmodSync, renameSync } from "node:fs";
import { createServer, type Server } from "node:http";
import { connect } from "node:net";
import { dirname, join } from "node:path";
import { getRequestListener } from "@hono/node-server";
import type { Hono } from "hono";
import { HeldFile, lockPath, watchPath } from "../../actors/store/held-file.js";
import type { Scope } from "../../actors/supervisor/scope.js";
import { HoldfastError } from "../../machines/errors.js";
import { createApp } from "./app.js";
import type { ListenOptions, System } from "./host.js";
import { findSocket, prepareSocket, removeSocket, socketPath } from "./socket.js";

export type { ListenOptions };

export interface Listener {
  /** The path of the owner-only socket. */
  socket: string;
}

/** How long clients get to read their last events once the scope closes. */
const LAST_WORDS = 250;

/** Serves the HTTP API on the state directory's socket, until the scope closes. */
export async function listen(scope: Scope, system: System, options: ListenOptions): Promise<Listener> {
  const { stateDir } = options;
  if (await answers(findSocket(stateDir))) {
    throw new HoldfastError("state_locked", `Another Holdfast already serves ${stateDir}. Stop it: holdfast shutdown`);
  }
  const server = serveApp(scope, createApp(system, { ...options, scope }));
  const lock = new HeldFile(lockPath(stateDir));
  let bound = await bind(server, stateDir);

  async function bindAgainIfRemoved() {
    // Without the lock, the path is another owner's, and this system is about to close.
    if (!server.listening || bound.file.isInPlace || !lock.isInPlace) return;
    server.close();
    bound = await bind(server, stateDir);
    scope.log.warn({ socket: bound.socket }, "The socket had been removed, and was made again");
  }
  const unwatch = watchPath(socketPath(stateDir), () => bindAgainIfRemoved().catch(scope.fail));
  scope.defer(() => {
    unwatch();
    if (bound.file.isInPlace) removeSocket(stateDir);
  });
  return { socket: bound.socket };
}

async function bind(server: Server, stateDir: string) {
  const socket = prepareSocket(stateDir);
  // A closing server removes the path that it was given, whoever's socket is there by then.
  const ownName = join(dirname(socket), randomBytes(4).toString("hex"));
  await once(server.listen(ownName), "listening");
  chmodSync(ownName, 0o600);
  renameSync(ownName, socket);
  return { socket, file: new HeldFile(socketPath(stateDir)) };
}

/** A server for the app, not yet listening, that ends with the scope. */
export function serveApp(scope: Scope, app: Pick<Hono, "fetch">): Server {
  const server = createServer(getRequestListener(app.fetch, { overrideGlobalObjects: false }));
  server.on("error", scope.fail);
  scope.defer(async () => {
    // The scope's own clock is revoked by now, and this wait is for real sockets.
    const deadline = setTimeout(() => server.closeAllConnections(), LAST_WORDS);
    await new Promise((resolve) => server.close(resolve));
    clearTimeout(deadline);
  });
  return server;
}

async function answers(socket: string | undefined): Promise<boolean> {
  if (!socket) return false;
  const probe = connect(socket);
  return once(probe, "connect")
    .then(() => true)
    .catch(() => false)
    .finally(() => probe.destroy());
}
