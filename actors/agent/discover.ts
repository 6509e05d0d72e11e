import { createReadStream } from "node:fs";
import { readdir, readFile, realpath, stat } from "node:fs/promises";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { isForgotten } from "../../machines/agent/faults.js";
import { AgentError, type FoundConversation } from "../../machines/agent/port.js";
import type { Preset } from "../../machines/agent/presets/preset.js";
import { Listing } from "../../machines/agent/updates.js";
import { messageOf } from "../../machines/errors.js";
import { type AcpClient, RpcError } from "./acp/client.js";
import { agentPath, type Launch } from "./launch.js";

type FileLayout = NonNullable<Preset["conversationFiles"]>;

const canonical = (path: string) => realpath(path).catch(() => path);

/** Every page of ACP's `session/list`. */
export async function listConversations(client: AcpClient, { name, cwd }: Launch): Promise<FoundConversation[]> {
  if (!client.capabilities.sessionCapabilities?.list) {
    throw new AgentError(
      "agent_unavailable",
      `Agent ${name} cannot list its conversations. Name the one to adopt by its id.`,
    );
  }
  const directory = await canonical(cwd);
  const found = new Map<string, FoundConversation>();
  const cursors = new Set<string | undefined>([undefined]);
  for (const cursor of cursors) {
    const answer = await client.request("session/list", { cwd, cursor }).catch(client.explain);
    const page = Listing.safeParse(answer).data;
    if (!page || (page.nextCursor && cursors.has(page.nextCursor))) {
      throw new AgentError("agent_error", `Agent ${name} sent a list of conversations that cannot be read.`);
    }
    for (const { sessionId: id, ...rest } of page.sessions) {
      if ((await canonical(rest.cwd)) === directory) found.set(id, { id, ...rest, cwd });
    }
    if (page.nextCursor) cursors.add(page.nextCursor);
  }
  return [...found.values()];
}

export async function canResume(client: AcpClient, { cwd, preset }: Launch, sessionId: string): Promise<boolean> {
  try {
    await client.request("session/resume", { sessionId, cwd, mcpServers: [] });
    return true;
  } catch (error) {
    return error instanceof RpcError && isForgotten(error, preset) ? false : client.explain(error);
  }
}

/** The folders that the agent keeps for the session's directory. */
export async function projectFolders(launch: Launch, layout: FileLayout): Promise<string[]> {
  const projects = agentPath(layout.projects, launch);
  const directory = await canonical(launch.cwd);
  const found: string[] = [];
  for (const project of (await unlessAbsent(readdir(projects))) ?? []) {
    const root = await unlessAbsent(readFile(join(projects, project, layout.directoryFile), "utf8"));
    if (root && (await canonical(root.trim())) === directory) found.push(join(projects, project));
  }
  return found;
}

/** The conversations in the agent's own files. */
export async function readConversations(launch: Launch, layout: FileLayout): Promise<FoundConversation[]> {
  const found = new Map<string, FoundConversation>();
  try {
    for (const project of await projectFolders(launch, layout)) {
      const folder = join(project, layout.folder);
      for (const file of (await unlessAbsent(readdir(folder))) ?? []) {
        const id = /\.jsonl?$/.test(file) && (await readId(join(folder, file), layout));
        const updatedAt = id && (await stat(join(folder, file))).mtime.toISOString();
        if (id && updatedAt) found.set(id, { id, cwd: launch.cwd, updatedAt });
      }
    }
  } catch (error) {
    throw new AgentError(
      "agent_error",
      `The conversations of agent ${launch.name} cannot be read: ${messageOf(error)}`,
    );
  }
  return [...found.values()];
}

/** Nothing for a conversation in which the agent never spoke; it leaves one behind at each start. */
async function readId(path: string, layout: FileLayout): Promise<string | undefined> {
  const input = createReadStream(path);
  let id: string | undefined;
  try {
    for await (const line of createInterface({ input })) {
      id ??= layout.id.exec(line)?.[1];
      if (id && layout.reply.test(line)) return id;
    }
  } finally {
    input.destroy();
  }
  if (!id) throw new Error(`${path} names no conversation.`);
  return undefined;
}

const unlessAbsent = <Value>(read: Promise<Value>) =>
  read.catch((error) => {
    if (error.code !== "ENOENT" && error.code !== "ENOTDIR") throw error;
    return undefined;
  });
