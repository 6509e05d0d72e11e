import { execFileSync, spawn } from "node:child_process";
import { randomBytes, randomInt } from "node:crypto";
import { once } from "node:events";
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import pg from "pg";

const DEBIAN = "/usr/lib/postgresql";

function program(name: string) {
  const [newest] = existsSync(DEBIAN) ? readdirSync(DEBIAN).sort((a, b) => Number(b) - Number(a)) : [];
  return newest ? join(DEBIAN, newest, "bin", name) : name;
}

/** PostgreSQL refuses to run as root. */
const NOBODY = process.getuid() === 0 ? { uid: 65534, gid: 65534 } : undefined;

/** Below the ports that the system hands out, so that no other socket is given it while the server is stopped. */
async function freePort() {
  const port = randomInt(10_000, 32_000);
  const server = createServer().listen(port, "127.0.0.1");
  try {
    await once(server, "listening");
  } catch (error) {
    if (error.code === "EADDRINUSE") return freePort();
    throw error;
  }
  await new Promise((resolve) => server.close(resolve));
  return port;
}

/** A real PostgreSQL server of its own, on loopback, in a folder that `remove` deletes. */
export async function startPostgres() {
  const folder = mkdtempSync(join(tmpdir(), "holdfast-postgres-"));
  const [data, passwordFile] = [join(folder, "data"), join(folder, "password")];
  const password = `pw-${randomBytes(9).toString("hex")}`;
  writeFileSync(passwordFile, password);
  if (NOBODY) for (const path of [folder, passwordFile]) chownSync(path, NOBODY.uid, NOBODY.gid);
  const options = { ...NOBODY, cwd: folder, env: { PATH: process.env.PATH } };
  // A locale that sorts unlike SQLite, as most real servers have.
  const locale = ["--encoding=UTF8", "--locale=C", "--locale-provider=icu", "--icu-locale=en"];
  const login = ["--username=holdfast", "--auth=scram-sha-256", `--pwfile=${passwordFile}`];
  execFileSync(program("initdb"), ["--pgdata", data, "--no-sync", ...locale, ...login], options);
  const port = await freePort();
  const urlOf = (database: string) => `postgres://holdfast:${password}@127.0.0.1:${port}/${database}`;
  let running;
  let databases = 0;

  async function start(...settings: string[]) {
    const all = ["listen_addresses=127.0.0.1", `port=${port}`, "unix_socket_directories=", ...settings];
    const child = spawn(program("postgres"), ["-D", data, ...all.flatMap((setting) => ["-c", setting])], options);
    running = { child, exited: once(child, "exit") };
    let log = "";
    await new Promise((resolve, reject) => {
      child.stderr.on("data", (text) => {
        log = (log + text).slice(-2000);
        if (log.includes("ready to accept connections")) resolve(undefined);
      });
      running.exited.then(() => reject(new Error(`PostgreSQL ended: ${log}`)));
    });
  }

  /** `crash` skips the checkpoint, so that the next start recovers from the log. */
  async function stop(how: "fast" | "crash" = "fast") {
    running.child.kill(how === "crash" ? "SIGQUIT" : "SIGINT");
    await running.exited;
  }

  await start();
  return {
    ...{ port, password, start, stop },
    /** Resolves with the address of a new, empty database. */
    async createDatabase(clauses = "") {
      const name = `test_${++databases}`;
      await sql(urlOf("postgres"), `CREATE DATABASE ${name} ${clauses}`);
      return urlOf(name);
    },
    async remove() {
      await stop("crash");
      rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
    },
  };
}

export async function sql(url: string, text: string, ...values: unknown[]) {
  const client = new pg.Client(url);
  await client.connect();
  return (await client.query(text, values).finally(() => client.end())).rows;
}

/** Each call ends the listening connections of two nodes, which miss every message until they are back. */
export function loseMessages(url: string) {
  const listeners = "FROM pg_stat_activity WHERE state = 'idle' AND (query LIKE 'LISTEN%' OR query = 'SELECT 1')";
  const ended = [];
  const bothListen = async () => {
    while ((await sql(url, `SELECT pid ${listeners} AND pid <> ALL($1)`, ended)).length < 2);
  };
  const lose = async () => {
    await bothListen();
    ended.push(...(await sql(url, `SELECT pid, pg_terminate_backend(pid) ${listeners}`)).map(({ pid }) => pid));
  };
  return Object.assign(lose, { bothListen });
}
