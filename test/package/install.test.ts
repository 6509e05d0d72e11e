import { execFileSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { createHome } from "../cli/home.js";
import { testFirstRelease } from "./first-release.js";
import { unusedIn } from "./unused.js";

const INSTALL_TIME = 600_000;
/** With the dependencies. More means an untrimmed library, or `optionalDependencies` that sharp's and koffi's have left behind. */
const MOST_MEGABYTES = { 10: 78, 11: 69 };
const checkout = fileURLToPath(new URL("../..", import.meta.url));
const scratch = mkdtempSync(join(tmpdir(), "holdfast-package-"));
const repository = join(scratch, "repository");
const run = (cwd: string, command: string, ...args: string[]) =>
  execFileSync(command, args, { cwd, encoding: "utf8", stdio: "pipe" });

const HOST = `import { createSystem } from "holdfast";
import * as machines from "holdfast/machines";
import * as testing from "holdfast/testing";

const system = await createSystem({ stateDir: "./state", agents: { demo: { preset: "demo", env: { HOME: process.cwd() } } } });
const turn = await (await system.session("s", { cwd: "." })).send("from the library");
console.log((await turn.outcome).text, Object.keys(machines).length > 0, Object.keys(testing).length > 0);
await system.close();

// @ts-expect-error The declarations are real ones.
export const wrong = () => system.session(1);
// @ts-expect-error So are those of rxjs.
export const alsoWrong = () => system.events.subscribe((event) => event.nothing);
`;

// A repository of the sources as they are now, with nothing built or installed.
beforeAll(() => {
  const files = run(checkout, "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0");
  for (const file of files)
    if (file && existsSync(join(checkout, file))) cpSync(join(checkout, file), join(repository, file));
  run(repository, "git", "init");
  run(repository, "git", "add", ".");
  run(repository, "git", "-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-m", "Sources");
});
afterAll(() => rmSync(scratch, { recursive: true }), INSTALL_TIME);

const SOURCES = {
  "packed tarball"() {
    run(repository, "npm", "ci", "--no-audit", "--no-fund");
    const tarball = join(repository, run(repository, "npm", "pack", "--silent").trim().split("\n").at(-1));
    run(repository, "npx", "publint", "--strict", tarball);
    return tarball;
  },
  "git URL": () => `git+${pathToFileURL(repository)}`,
};

/** A host's project with the package installed. Each is made once. */
function projectFrom(source: string) {
  const project = join(scratch, source);
  if (existsSync(project)) return project;
  mkdirSync(project);
  writeFileSync(join(project, "package.json"), '{ "private": true, "type": "module" }');
  run(project, "npm", "install", "--engine-strict", "--no-audit", "--no-fund", SOURCES[source](), "@types/node@20");
  return project;
}

test.each(Object.keys(SOURCES))(
  "installed from a %s, the command and the library run a turn",
  { timeout: INSTALL_TIME },
  async (source) => {
    const project = projectFrom(source);
    const home = createHome(undefined, { command: [join(project, "node_modules/.bin/holdfast")] });
    expect(await home.run("send", "demo", "from the command")).toMatchObject({
      code: 0,
      stdout: "You said: from the command\n",
    });
    expect((await home.run("doctor")).code).toBe(0);

    const copies = run(project, "npm", "ls", "xstate", "--all", "--parseable").trim().split("\n");
    expect(copies, "the host and Holdfast share one xstate").toEqual([
      expect.stringContaining(`${source}/node_modules/xstate`),
    ]);

    writeFileSync(join(project, "host.ts"), HOST);
    // Without `--skipLibCheck`, so a declaration that needs a missing file or package fails.
    const flags = ["--strict", "--module", "nodenext", "--target", "es2023", "--types", "node"];
    run(project, join(checkout, "node_modules/.bin/tsc"), ...flags, "host.ts");
    expect(run(project, process.execPath, "host.js")).toBe("You said: from the library true true\n");

    // The examples as a user would copy them, and a host that uses them, with the types that must be refused.
    const examples = ["review.ts", "contest.ts"];
    for (const file of examples)
      cpSync(join(project, "node_modules/holdfast/docs/examples", file), join(project, file));
    cpSync(join(checkout, "test/package/typed-host.ts"), join(project, "typed-host.ts"));
    run(project, join(checkout, "node_modules/.bin/tsc"), ...flags, ...examples, "typed-host.ts");
    expect(run(project, process.execPath, "typed-host.js")).toBe("echo: hello\ndone done done\n");
  },
);

describe("what the manual of release 0.1.0 showed", { timeout: INSTALL_TIME }, () =>
  testFirstRelease(() => projectFrom("git URL")),
);

test.each(["10", "11"])(
  "npm %s installs the command globally from a git URL",
  { timeout: INSTALL_TIME },
  async (version) => {
    const [tools, prefix] = [join(scratch, `npm-${version}`), join(scratch, `prefix-${version}`)];
    run(scratch, "npm", "install", "--prefix", tools, "--no-audit", "--no-fund", `npm@${version}`);
    // `npm run` has put this checkout's compiler on the path, where a user has none.
    const path = process.env.PATH.split(delimiter).filter((folder) => !folder.includes("node_modules"));
    const env = { ...process.env, PATH: [join(tools, "node_modules/.bin"), ...path].join(delimiter) };
    execFileSync("npm", ["install", "-g", "--prefix", prefix, SOURCES["git URL"]()], { cwd: scratch, env });

    const home = createHome(undefined, { command: [join(prefix, "bin/holdfast")] });
    expect(await home.run("send", "demo", "hello")).toMatchObject({ code: 0, stdout: "You said: hello\n" });
    expect((await home.run("inspect", "--print")).code).toBe(0);
    expect((await home.run("doctor")).code).toBe(0);
    expect((await home.run("schedule", "add", "nightly", "Go", "--cron", "0 3 * * *", "--agent", "demo")).code).toBe(0);

    const installed = join(prefix, "lib/node_modules/holdfast");
    expect(unusedIn(installed)).toEqual([]);
    const prebuilds = readdirSync(join(installed, "node_modules/@photostructure/sqlite/prebuilds"));
    expect(prebuilds).toEqual([`${process.platform}-${process.arch}`]);
    expect(Number.parseInt(run(installed, "du", "-sm", "."), 10)).toBeLessThanOrEqual(MOST_MEGABYTES[version]);
  },
);
