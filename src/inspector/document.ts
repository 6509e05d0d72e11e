import { hash } from "node:crypto";
import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { HttpError } from "../server/errors.js";

const ICON =
  "data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 24 24' fill='none' stroke='%232f6bed' stroke-width='2.4' stroke-linecap='round'%3E%3Ccircle cx='12' cy='5' r='2.5'/%3E%3Cpath d='M12 8v13M4 13a8 8 0 0 0 16 0M8.5 11h7'/%3E%3C/svg%3E";

const hashOf = (text: string) => `'sha256-${hash("sha256", text, "base64")}'`;

/** One document that loads nothing. Its policy admits its own script and style, and no text as markup. */
export async function readPage(): Promise<{ html: string; policy: string }> {
  const [script, style] = await Promise.all([readBuilt("main.js"), readBuilt("main.css")]);
  const html = `<!doctype html><html lang="en"><meta charset="utf-8"><title>Holdfast</title>
<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="${ICON}">
<style>${style}</style><body><script type="module">${script}</script></body></html>`;
  const policy = [
    "default-src 'none'",
    `script-src ${hashOf(script)}`,
    `style-src ${hashOf(style)}`,
    "connect-src 'self'",
    "img-src data:",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
  ];
  return { html, policy: policy.join("; ") };
}

async function readBuilt(name: string) {
  try {
    return await readFile(createRequire(import.meta.url).resolve(`#dist/src/inspector/page/${name}`), "utf8");
  } catch {
    throw new HttpError(500, "internal", "The inspector's page has not been built. Run `npm run build`.");
  }
}
