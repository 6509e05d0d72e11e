import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "./manifest.js";

const read = (...path: string[]) => readFileSync(join(ROOT, ...path), "utf8");

const MIT_TERMS = read("LICENSE").replace(/^.*?(?=Permission is hereby granted)/s, "");

function noticeOf(folder: string): string {
  const { name, version, license, author } = JSON.parse(read(folder, "package.json"));
  const texts = readdirSync(join(ROOT, folder))
    .filter((file) => /licen[cs]e|^notice/i.test(file))
    .map((file) => read(folder, file));
  if (texts.length > 0) return [`${name} ${version}`, ...texts].join("\n\n");
  if (license !== "MIT" || !author) throw new Error(`${folder} is bundled, but has no licence to copy.`);
  return `${name} ${version}\n\nMIT License, by ${author.name ?? author}, as its package.json states.\n\n${MIT_TERMS}`;
}

/** The licence of each package that these files come from. */
export function licencesOf(files: string[]): string {
  const folders = files.flatMap((file) => /^[^?]*node_modules\/(@[^/]+\/)?[^/]+/.exec(file)?.[0] ?? []);
  return [...new Set(folders)].sort().map(noticeOf).join("\n\n");
}
