import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { childrenCpu, median, medians, repeat, timed } from "./measure.js";
import { against, apart, QUICK, type Section, scratch } from "./section.js";

const FILES = 10_000;
const ROUNDS = QUICK ? 3 : 7;

const git = (cwd: string, ...args: string[]) =>
  execFileSync("git", ["-c", "user.name=Bench", "-c", "user.email=bench@example.invalid", ...args], { cwd });

function repository() {
  const cwd = scratch();
  for (let file = 0; file < FILES; file++) {
    const folder = join(cwd, `folder${file % 200}`);
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, `file${file}.ts`), `export const value = ${file};\n`.repeat(80));
  }
  for (const step of ["init -q", "add .", "-c gc.auto=0 commit -qm first", "repack -adq"]) git(cwd, ...step.split(" "));
  return cwd;
}

/** With git's CPU time. */
async function cost(work: () => unknown) {
  const before = childrenCpu();
  const { wall, cpu } = await timed(work);
  return { wall, cpu: cpu + childrenCpu() - before };
}

/** From naming a session to the end of its first turn, whose agent runs in the process, in alternation with plain git. */
export async function measure() {
  const { createSystem } = await import("#dist/src/index.js");
  const cwd = repository();
  async function* run({ cwd }) {
    writeFileSync(join(cwd, "folder0/file0.ts"), `${cwd}\n`);
    yield "Done.";
  }
  const system = await createSystem({ stateDir: scratch(), agents: { local: { run } } });
  const rounds = await repeat(ROUNDS, async (round) => {
    const path = join(scratch(), "plain");
    const plain = await cost(() => git(cwd, "worktree", "add", "--quiet", "-b", `plain${round}`, path));
    const own = await cost(async () => {
      const outcome = await (await (await system.session(`s${round}`, { cwd, worktree: true })).send("go")).outcome;
      if (outcome.kind !== "completed") throw new Error(outcome.message);
    });
    const session = await system.get(`s${round}`);
    return { plain, own, diff: await cost(() => session.diff()), merge: await cost(() => session.merge()) };
  });
  await system.close();
  return rounds;
}

export const worktree: Section = {
  name: "worktree",
  title: "Worktrees",
  run() {
    const rounds = apart(import.meta.url, "measure");
    const row = (label: string, step: string) => {
      const { wall, cpu } = medians(rounds.map((round) => round[step]));
      return [label, wall, cpu, ""];
    };
    const [wall, cpu] = ["wall", "cpu"].map((kind) => median(rounds.map(({ own, plain }) => own[kind] / plain[kind])));
    return [
      [`10,000 files, median of ${ROUNDS}`, "Time, ms", "CPU, ms", "Target"],
      row("`git worktree add`", "plain"),
      row("A new session with a worktree, to the end of its first turn", "own"),
      ["Ratio", wall, cpu, against("time at most 1.2", wall <= 1.2)],
      row("`diff` of one changed file", "diff"),
      row("`merge` of it", "merge"),
    ];
  },
};
