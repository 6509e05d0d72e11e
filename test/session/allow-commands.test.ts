import { execFileSync } from "node:child_process";
import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { parsePlainCommand } from "../../machines/session/plain-command.js";
import { startSession, temporaryDirectory } from "./setup.js";

/** A read-only session, in a directory whose `link` leads out of it. Tells whether a command is let through. */
async function admitting(allowCommands, options = {}) {
  const cwd = temporaryDirectory();
  mkdirSync(join(cwd, "src"));
  writeFileSync(join(cwd, "src/a"), "");
  symlinkSync(temporaryDirectory(), join(cwd, "link"));
  const declared = options.ceiling && { sessions: { s: { cwd, access: "read-only", allowCommands: options.ceiling } } };
  const { begin } = await startSession(declared, { cwd, access: "read-only", allowCommands });
  const { received } = await begin("hold");
  const admits = (command, more = {}) =>
    received.ask({ title: "Run", kind: "execute", command: command.replaceAll("CWD", cwd), ...more });
  return { cwd, admits };
}

// Each row has an entry, and what follows it in commands that pass and in commands that do not.
test.each([
  [
    "git log",
    ["", "--oneline -5", "-n 3 --stat", "--since='1 day ago' -p -- src", "--format='%h %s' HEAD~3..HEAD^", "@{u}.."],
    ["--output=x", "--output x", "--outp=x", "'--output'=x", "--out\\put=x", "-Ox", "--ext-diff", "--show-signature"],
  ],
  ["git log", ["--grep /api", "-- '*.ts'"], ["--format=%G?", "'--format=%GS'", "--grep --output=x", "-- ../x", ":/"]],
  ["git show", ["HEAD:src/a", "--stat stash@{0}"], ["HEAD:../x", "--textconv"]],
  ["git diff", ["--cached -U5 main...topic"], ["--no-index src/a x", "/etc/passwd src/a", "link/x src/a"]],
  ["git status", ["-sb", "--porcelain=v2 -uno"], ["--help"]],
  [
    "git",
    ["status", "--no-pager log -1", "branch -a", "grep -n x src"],
    ["push", "commit -m x", "-c core.pager=x log", "-C .. log", "--git-dir=x log", "alias", "constructor", "-p log"],
  ],
  ["git", ["tag -l", "remote -v"], ["branch new", "branch -D old", "tag v1", "remote add a b", "grep -Osh x"]],
  [
    "git commit",
    ['-m "feat(x): y"', "-am 'a; b | c > $d'", '-m "one\n\ntwo"', '--message="costs \\$5"'],
    ["-F /etc/passwd", "-aF x", "--template=x", "-e", '-m "$(id)"', '-m "`id`"', '-m "$HOME"'],
  ],
  ["git commit", ["-m ':bug: 100% Good'", "-m a -m '- item'"], ["-m a :/", "-m a ':(top)x'", "-m a :../x"]],
  ["git diff", ["-- . ':!package-lock.json'", "-- ':(exclude)dist'"], ["-- ':(top)x'", "-- ':(exclude,top)x'"]],
  ["git", ["branch --contains HEAD", "worktree list", "cat-file -p HEAD"], ["worktree add x", "cat-file --textconv x"]],
  [
    "npm test",
    ["-- --run", "-- -t 'adds up'", "-- --watch=false --reporter=verbose src/a"],
    ["-- -t /tmp/x.js", "-- --reporter=./x.js", "-- --reporter x", "-- -u", "-- --outputFile=x", "-t x"],
  ],
  ["pnpm test", ["--run -t name"], ["--dir ..", "--config x"]],
  ["cargo test", ["--test api name -- --nocapture --exact"], ["-- --logfile x", "--nocapture"]],
  ["cargo clippy", ["--all-targets -- -D warnings"], ["--fix", "-- -C linker=x", "-- -o x"]],
  ["python -m pytest", ["-ra -n 4 --durations=5 src"], ["-p plugin", "--junitxml=x", "-W error::a.B", "../x"]],
  ["npx vitest run", ["src/a -t name"], ["--config x", "-u"]],
  ["npx", [""], ["jest", "cat src/a"]],
  ["gh pr view", ["12 --comments", "--json title"], ["--web", "-R a/b", "https://example.com/a/b/pull/1", "--jq env"]],
  ["grep", ["-rl x . --include=*.ts"], ["x *.ts", "x --include={a,b}", "x '--include=a' --color=*"]],
  ["git push origin", ["", "-q"], ["--force", ":main", "--receive-pack=sh", "--exec=sh"]],
  [
    "npm test",
    ["2>&1", "> /dev/null 2>&1", "--silent", "-- src/a"],
    ["--script-shell=x", "--prefix ..", "--node-options=-rx", "-- --config=x", "-- -s", "-- ../x", "-w other"],
  ],
  ["npm", ["--version"], ["test", "exec x", "install", "run build"]],
  ["npm run build", ["", "-s"], ["other", "-- --out-dir=x"]],
  ["make", ["", "-j4 -k"], ["install", "-f x", "-kf x", "-C ..", "--eval=x", "SHELL=x", "CC=x"]],
  ["cargo test", ["--workspace parser"], ["--config x", "--manifest-path=../x", "--target-dir=x", "-Zx"]],
  ["go test", ["-run Parse ./..."], ["-exec x", "-toolexec=x", "-o x", "../..."]],
  ["pytest", ["-xq src/a::test -k name"], ["-p plugin", "--basetemp=src", "@src/a", "-c x"]],
  [
    "find",
    [". -name '*.ts' -type f", "src \\( -name a -o -name b \\) -mtime -1"],
    [
      ". -delete",
      ". -exec id \\;",
      ". -execdir id +",
      ". -fprint x",
      ". -fls x",
      "-L .",
      ". -follow",
      "/",
      ".. -name a",
    ],
  ],
  [
    "rg",
    ["-n 'a|b' src", "/api -g '*.ts'", "-e /api -e b src", '"end$"', "--files src"],
    ["--pre sh x", "--pre=sh x", "-nz x", "-L x", "-f /etc/passwd", "x /etc", "-e x /etc", "/etc -e x", "--files /etc"],
  ],
  ["grep", ["-rnA3 x src", "-r --include='*.ts' x ."], ["-rR x .", "-nf/etc/passwd", "--file=x", "-ex /etc", "x link"]],
  [
    "sed",
    ["-n 10,20p src/a", "-n '/a/,$p' src/a"],
    [
      "-i s/a/b/ src/a",
      "-ni 1p src/a",
      "--in-pl 1p src/a",
      "'w x' src/a",
      "'1e id' src/a",
      "-n '1p;w x' src/a",
      "-f x",
    ],
  ],
  [
    "sort",
    ["-rn -k2 src/a"],
    ["-o x src/a", "-rox src/a", "--out=x", "--compress-program=sh", "--files0-from=x", "-T ."],
  ],
  [
    "cat",
    ["src/a", "CWD/src/a", "src/../src/a", "'a b'", "a\\ b"],
    ["/etc/passwd", "../x", "link/x", "link/../x", "~/x", "~root/x", "*", "l?nk/x", "[l]ink/x", "{.,x}./x", "=ls"],
  ],
  ["ls", ["-la src", "-R"], ["-RL", "..", "link/", "-- -L", "*(e:id:)"]],
  ["mkdir", ["-p new/deep"], ["../x", "link/x", ".git/hooks", "-m 777 x"]],
  ["rm", ["-f src/a"], ["-rf src", ".", ".claude/settings.json"]],
  ["./check.sh --all", ["", "2>&1"], ["src/a", "-v"]],
  ["env", [""], ["id"]],
  ["awk", [], ["'BEGIN { system(\"id\") }'"]],
  ["uniq", [], ["src/a out"]],
  ["cat /etc/hostname", ["", "src/a"], ["/etc/passwd"]],
  ["cat link/x", [], [""]],
  ["ls *.ts", [""], ["*"]],
  ["CI=1 npm test", ["", "-s"], []],
  [
    "echo",
    ["'a && b'"],
    ["; id", "&& id", "| sh", "&", "\nid", "> x", ">> x", ">&x", "2>x", "&>/dev/null id", "< x", "<<< x", "<(id)"],
  ],
  [
    "echo",
    [],
    ["$(id)", "$X", "$'\\x41'", "$((1))", "'open", '"open', "a\\", "# a", "a\rb", "a\\\nb", "<<E\na\nE", ")"],
  ],
])("the entry %s admits %j and none of %j", async (entry, passing, refused) => {
  const { admits } = await admitting([entry]);
  const admitted = [];
  for (const rest of [...passing, ...refused]) if (await admits(`${entry} ${rest}`)) admitted.push(rest);
  expect(admitted).toEqual(passing);
});

test("an entry admits no other directory, environment or shell", async () => {
  const { admits, cwd } = await admitting(["git log"]);
  const plain = [{ cwd }, { cwd: "." }, { input: { command: "git log", description: "Look", timeout: 5, env: {} } }];
  for (const more of plain) expect(await admits("git log", more)).toBe(true);
  const inputs = [{ env: { GIT_PAGER: "id" } }, { shell: "./sh" }, { dangerouslyDisableSandbox: true }];
  for (const more of [...["/", "src", "link"].map((cwd) => ({ cwd })), ...inputs.map((input) => ({ input }))])
    expect(await admits("git log", more), JSON.stringify(more)).toBe(false);
  for (const line of ["GIT_PAGER=id git log", "env A=b git log", "cd .. && git log", "./git log", "time git log"])
    expect(await admits(line), line).toBe(false);
});

test("an entry admits the other spellings of its command, with the same arguments only", async () => {
  const { admits } = await admitting(["git log", "npm run test"]);
  for (const line of ["git --no-pager log -5", "npm test -- src/a", "npm run test -- --run"])
    expect(await admits(line), line).toBe(true);
  for (const line of ["git --no-pager log --output=x", "git --no-pager status", "npm run test:other"])
    expect(await admits(line), line).toBe(false);
});

test("a line of endless nesting is refused without being parsed", async () => {
  const { admits } = await admitting(["echo"]);
  const lines = [`echo "${"a".repeat(30_000)}"`, `echo ${"$(".repeat(500_000)}`];
  expect(await Promise.all(lines.map((line) => admits(line)))).toEqual([true, false]);
});

test("a session's own entry cannot add an argument that the declared one refuses", async () => {
  const own = ["git log --output=x", "git log -5", "cat /etc/passwd", "cat link/x", "cat src/a"];
  const { admits } = await admitting(own, { ceiling: ["git log", "cat"] });
  expect(await Promise.all(own.map((line) => admits(line)))).toEqual([false, true, false, false, true]);
});

test("a plain command has the words that bash gives it", () => {
  const pieces = [..."ab  '\"\\$`;&|<>(){},*~#=!\n", "' '", '"a"', "\\ ", "..", "2>&1"];
  const lines = fc
    .sample(fc.array(fc.constantFrom(...pieces), { maxLength: 7 }), { seed: 1, numRuns: 20_000 })
    .map((parts) => `show ${parts.join("")}`)
    .map((line) => ({ line, words: parsePlainCommand(line)?.words }))
    .filter(({ words }) => words?.every(({ expands }) => !expands));
  expect(lines.length).toBeGreaterThan(1000);
  const input = [
    "exec 3>&1; show() { printf '%s\\1' show \"$@\" >&3; printf '\\2' >&3; }",
    ...lines.map(({ line }) => line),
  ].join("\n");
  const shown = execFileSync("bash", { input, cwd: temporaryDirectory(), encoding: "utf8" }).split("\x02");
  expect(shown.slice(0, -1)).toEqual(lines.map(({ words }) => words.map(({ value }) => `${value}\x01`).join("")));
});
