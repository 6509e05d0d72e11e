import { hash } from "node:crypto";
import { appendFileSync, existsSync, mkdirSync, readdirSync, readFileSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import envPaths from "env-paths";

export interface Line {
  role: "user" | "agent";
  text: string;
}

const home = process.env.HOLDFAST_DEMO_HOME ?? join(envPaths("holdfast", { suffix: "" }).cache, "demo");
const folderOf = (cwd: string) => join(home, hash("sha256", cwd).slice(0, 16));
const fileOf = (cwd: string, id: string) => join(folderOf(cwd), `${basename(id)}.jsonl`);

export function remember(cwd: string, id: string, line?: Line): void {
  mkdirSync(folderOf(cwd), { recursive: true, mode: 0o700 });
  appendFileSync(fileOf(cwd, id), line ? `${JSON.stringify(line)}\n` : "");
}

export function recall(cwd: string, id: string): Line[] | undefined {
  if (!existsSync(fileOf(cwd, id))) return undefined;
  const lines = readFileSync(fileOf(cwd, id), "utf8").split("\n");
  return lines.slice(0, -1).map((line) => JSON.parse(line));
}

export function conversationsIn(cwd: string) {
  const files = existsSync(folderOf(cwd)) ? readdirSync(folderOf(cwd)) : [];
  return files.map((file) => {
    const sessionId = basename(file, ".jsonl");
    const title = recall(cwd, sessionId)?.[0]?.text.slice(0, 60);
    return { sessionId, cwd, title, updatedAt: statSync(fileOf(cwd, sessionId)).mtime.toISOString() };
  });
}
