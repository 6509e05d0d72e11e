import { resolve } from "node:path";
import type { Command } from "commander";
import { stateDirectory } from "../../../actors/state-directories.js";
import type { Moved, NodeStatus } from "../../../machines/cluster/options.js";
import { call, route } from "../client.js";
import { JSON_FLAG, type JsonFlag, note, print, table } from "../output.js";

export function clusterCommands(program: Command) {
  program
    .commandsGroup("Cluster:")
    .command("nodes")
    .description("list the cluster's nodes")
    .option(...JSON_FLAG)
    .action(async (flags: JsonFlag) => print(flags, await call<NodeStatus[]>("GET", "/v1/nodes"), describeNodes));

  program
    .command("move <name> <node>")
    .description("give a session another home")
    .option("--cwd <directory>", "its directory on that node (default: the same path)")
    .option("--force", "take it from a home that cannot be reached, whose agent may still be running")
    .option(...JSON_FLAG)
    .action(async (name: string, node: string, { cwd, force, ...flags }: JsonFlag & MoveFlags) => {
      const moved = await call<Moved>("POST", route`/v1/sessions/${name}/move`, {
        node,
        cwd: cwd && resolve(cwd),
        force,
      });
      await print(flags, moved, () => describeMove(name, moved));
    });

  const store = program.command("store").description("work on the store");

  store
    .command("backup <file>")
    .description("write the SQLite store to a new file; a daemon may be running")
    .action(async (file: string) => {
      const { backUpStore } = await import("../../../actors/store/backup.js");
      backUpStore(stateDirectory(), resolve(file));
      note(`The store was backed up to ${resolve(file)}.`);
    });

  store
    .command("copy")
    .description("copy this machine's SQLite state into the empty database at store.url")
    .option(...JSON_FLAG)
    .action(async (flags: JsonFlag) => (await import("../store-copy.js")).storeCopy(flags));
}

interface MoveFlags {
  cwd?: string;
  force?: boolean;
}

function describeNodes(nodes: NodeStatus[]) {
  if (nodes.length === 0) return "This is a single machine. Set store.url to join a cluster.";
  const rows = nodes.map(({ node, up, sessions, leader, here }) => {
    const notes = [leader && "leader", here && "this node"].filter(Boolean);
    return [node, up ? "up" : "down", sessions, notes.join(", ")];
  });
  return table([["NODE", "STATE", "SESSIONS", ""], ...rows]);
}

function describeMove(name: string, { from, to, conversation }: Moved) {
  const fate = {
    kept: "Its conversation came along.",
    none: "It had no conversation yet.",
    lost: `Its conversation did not come along: the agent on ${to} does not have it, so the next turn begins a fresh one.`,
    unknown: `The agent on ${to} could not say whether it has the conversation. The next turn will show.`,
  };
  return `${name} ${from === to ? `lives on ${to}` : `moved from ${from} to ${to}`}. ${fate[conversation]}`;
}
