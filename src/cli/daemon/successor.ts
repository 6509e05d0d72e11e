import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { writeSync } from "node:fs";
import { Socket } from "node:net";
import { createInterface } from "node:readline";
import { HoldfastError } from "../../../machines/errors.js";
import { EXIT } from "../failure.js";
import type { StartReport } from "./autostart.js";

// What follows is spoken between versions, so it can only be added to.
//
// A successor is `holdfast serve` with ROLE set. It sends one StartReport about the configuration, and starts once
// the channel closes. A terminal or a service manager watches the first process, so that one stays as a stand-in:
// each later daemon writes `pid N` for its successor, or else `exit N`, to the stand-in's pipe.
const ROLE = "HOLDFAST_SUCCESSOR";
const STAND_IN_PIPE = 4;

const CHECK_DEADLINE = 30_000;

/** `first` is a daemon that a terminal or a service manager started, and `watched` is one of its successors. */
type Role = "first" | "watched" | "detached";

export interface Successor {
  pid: number;
  /** Lets it start. Resolves with this process's exit code, when this process should end. */
  takeOver(): Promise<number>;
  /** Reaches the latest daemon. */
  signal(name: NodeJS.Signals): void;
}

/** This daemon's place in a line of restarts. */
export class Succession {
  readonly isSuccessor = process.env[ROLE] !== undefined;
  readonly #role = (process.env[ROLE] ?? (process.send ? "detached" : "first")) as Role;
  #hasSuccessor = false;
  #waiting: ChildProcess | undefined;

  constructor() {
    delete process.env[ROLE];
    if (this.#role !== "watched") return;
    // Whoever killed the stand-in meant the daemon.
    const die = () => process.kill(process.pid, "SIGKILL");
    new Socket({ fd: STAND_IN_PIPE }).on("end", die).on("error", die).resume().unref();
    process.on("exit", (code) => this.#hasSuccessor || writeSync(STAND_IN_PIPE, `exit ${code}\n`));
  }

  /** For a successor: reports what `check` finds, and resolves once the predecessor has let go. */
  async awaitTurn(check: () => Promise<StartReport>): Promise<void> {
    const report = await check();
    if (!process.connected) return;
    process.send?.(report);
    await once(process, "disconnect");
  }

  /** Ends a successor that is still being prepared, which would otherwise start when this process has gone. */
  dismiss(): void {
    this.#waiting?.kill("SIGKILL");
  }

  /** Starts `command serve` with this daemon's environment and log. Resolves once it has accepted the configuration. */
  async prepare([program = process.execPath, ...args]: string[] = ownCommand()): Promise<Successor> {
    const role = this.#role;
    const pipe = ({ first: "pipe", watched: STAND_IN_PIPE, detached: "ignore" } as const)[role];
    const child = spawn(program, [...process.execArgv, ...args, "serve"], {
      env: { ...process.env, [ROLE]: role === "detached" ? role : "watched" },
      stdio: ["ignore", "inherit", "inherit", "ipc", pipe],
    });
    this.#waiting = child;
    const report = await new Promise<StartReport>((resolve) => {
      const fail = (cause: string) => resolve({ code: "start_failed", message: `The new daemon ${cause}` });
      setTimeout(fail, CHECK_DEADLINE, "did not answer in time.").unref();
      child.once("message", (message) => resolve(Object(message)));
      child.on("error", ({ message }) => fail(`could not be started: ${message}.`));
      child.once("disconnect", () => fail("ended at once; the daemon's log says why."));
    });
    if (report.code || child.pid === undefined) {
      child.kill("SIGKILL");
      const code = report.code === "invalid_options" ? report.code : "restart_failed";
      throw new HoldfastError(code, `Nothing was restarted. ${report.message}`);
    }

    let { pid } = child;
    const takeOver = async () => {
      this.#hasSuccessor = true;
      if (role === "watched") writeSync(STAND_IN_PIPE, `pid ${pid}\n`);
      if (child.connected) child.disconnect();
      if (role !== "first") return EXIT.ok;
      let code: number = EXIT.failure;
      for await (const line of createInterface({ input: child.stdio[STAND_IN_PIPE] as Socket })) {
        const [word, value] = line.split(" ");
        if (word === "pid") pid = Number(value);
        if (word === "exit") code = Number(value);
      }
      return code;
    };
    function signal(name: NodeJS.Signals) {
      try {
        process.kill(pid, name);
      } catch {
        // It has ended, and `takeOver` is about to hear so.
      }
    }
    return { pid, takeOver, signal };
  }
}

const ownCommand = () => process.argv.slice(0, 2);
