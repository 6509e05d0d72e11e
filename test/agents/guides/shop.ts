// The project that the guides work on, and what the model does to it.
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { newRepository } from "../../workspace/repository.js";
import type { Step } from "../model/server.js";

const PACKAGE = { name: "shop", version: "1.0.0" };

export const FILES = {
  "package.json": JSON.stringify({ ...PACKAGE, type: "module", scripts: { test: "node test.js" } }),
  "package-lock.json": JSON.stringify({ ...PACKAGE, lockfileVersion: 3, packages: { "": PACKAGE } }),
  "cart.js": "export const cart = [];\n",
  "greeting.js": 'export const greeting = "Hello";\n',
  "test.js": 'import "./cart.js";\nimport "./greeting.js";\nconsole.log("All tests pass.");\n',
};

export function newShop(home: string): string {
  mkdirSync(join(home, "shop"));
  return newRepository(FILES, join(home, "shop"));
}

/** Claude's tools, with absolute paths as a real model gives them. */
export function toolsFor(request: string) {
  const [, cwd] = /working directory: (\/[^\s\\]+)/i.exec(request);
  const call = (name: string, input: object, say?: string): Step => ({ say, calls: [{ name, input }] });
  return {
    read: (file: string, say?: string) => call("Read", { file_path: join(cwd, file) }, say),
    write: (file: string, content: string, say?: string) => call("Write", { file_path: join(cwd, file), content }, say),
    edit: (file: string, old_string: string, new_string: string, say?: string) =>
      call("Edit", { file_path: join(cwd, file), old_string, new_string }, say),
    run: (command: string, say?: string) => call("Bash", { command }, say),
  };
}

export type Tools = ReturnType<typeof toolsFor>;

export const TOTAL = "export const total = () => cart.reduce((sum, item) => sum + item.price, 0);";

export const addTotal = ({ read, edit }: Tools, total = TOTAL): Step[] => [
  read("cart.js", "I will look at the cart."),
  edit("cart.js", "export const cart = [];", `export const cart = [];\n${total}`),
];

export const addTotalAndTest = (tools: Tools): Step[] => [
  ...addTotal(tools),
  tools.run("npm test", "Now the tests."),
  { say: "The cart has a total, and the tests pass." },
];

export const documentCart = ({ write }: Tools): Step[] => [
  write("README.md", "# The cart\n", "I will write a README."),
  { say: "The README describes the cart." },
];
