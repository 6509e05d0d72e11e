/**
 * The arguments that may follow an `allowCommands` entry. Only what is listed is admitted, so an option
 * that writes a file, starts a program or follows links is kept out by its absence, as is any abbreviation.
 */
export interface Usage {
  /**
   * Separated by spaces. `-n=` takes a value, joined or as the next word. `--color?` may have one joined to it.
   * `-0` stands for any count, such as `-5`. A value is never opened, so no option that names a file belongs here.
   */
  options?: string;
  /** The options that may follow `--`, where they go to another program. */
  passedOn?: string;
  /** Paths that it reads or changes, or mere text. Without this, only the entry may give operands. */
  operands?: "read" | "changed" | "text";
  /** The first operand is a pattern or a script that has to match this, unless `-e` gives one. */
  pattern?: RegExp;
  /** No argument may match. A subcommand's replaces its program's. */
  never?: RegExp;
  subcommands?: Record<string, Usage>;
  /** The subcommand changes or runs something, so the entry itself has to name it. */
  acts?: boolean;
}

const reads = (options: string, more?: Usage): Usage => ({ options, operands: "read", ...more });
const acts = (usage: Usage): Usage => ({ ...usage, acts: true });
const ANY = /^/;

const GIT_DIFF = `-p -u -s -w -b -z -R -U? -M? -C? -S= -G= --patch --no-patch --raw --stat? --numstat --shortstat
  --dirstat? --summary --compact-summary --name-only --name-status --diff-filter= --unified? --color? --no-color
  --word-diff? --color-words? --check --minimal --patience --histogram --find-renames? --no-renames --no-ext-diff
  --no-textconv --no-prefix --ignore-all-space --ignore-space-change --ignore-blank-lines --function-context
  --exit-code --quiet -q -W --color-moved? --ignore-submodules?`;
const GIT_COMMITS = `-0 -n= -i -E -F --max-count= --skip= --since= --after= --until= --before= --author= --committer=
  --grep= --all-match --invert-grep --regexp-ignore-case --all --branches? --tags? --remotes? --not --merges
  --no-merges --first-parent --ancestry-path --left-right --cherry-pick --reverse --topo-order --date-order
  --oneline --graph --decorate? --no-decorate --pretty? --format? --date= --relative-date --abbrev? --abbrev-commit
  --parents --follow --full-history --no-walk --source`;
const GIT_REFS = "--list --contains= --merged= --no-merged= --sort= --format= --color? --no-color";
const gitLog = reads(`${GIT_COMMITS} ${GIT_DIFF} -L=`);

const git: Usage = {
  options: "--no-pager --no-optional-locks --version",
  // A pathspec that may reach the top of the repository, a remote's address, and a format that runs gpg.
  never: /^:(?!!|\(exclude\))|^[\w.-]+@[\w.-]+:|%[-+ ]?G|%\(\*?signature/,
  subcommands: {
    log: gitLog,
    show: gitLog,
    diff: reads(`${GIT_DIFF} --cached --staged --merge-base`),
    status: reads(`-s -b -v -z -u? --short --branch --long --verbose --porcelain? --untracked-files? --ignored?
      --show-stash --no-renames --ignore-submodules?`),
    shortlog: reads(`${GIT_COMMITS.replace("-n=", "-n")} -s -e --summary --numbered --email`),
    blame: reads("-L= -w -s -e -l -M? -C? --porcelain --line-porcelain --date="),
    grep: reads("-e= -A= -B= -C= -E -F -P -I -c -h -i -l -L -n -o -q -v -w --cached --line-number --ignore-case", {
      pattern: ANY,
    }),
    describe: reads("--tags --all --always --long --abbrev?"),
    "ls-files": reads("-c -d -m -o -s -z --cached --deleted --modified --others --exclude-standard"),
    "ls-tree": reads("-r -d -l -t -z --name-only"),
    "merge-base": reads("--all --is-ancestor"),
    "rev-list": reads(`${GIT_COMMITS} --count`),
    "rev-parse": reads("-q --short? --abbrev-ref? --verify --show-toplevel --is-inside-work-tree"),
    branch: { options: `${GIT_REFS} -a -r -v --all --remotes --verbose --show-current` },
    tag: { options: `${GIT_REFS} -l -n?` },
    remote: { options: "-v --verbose" },
    "cat-file": reads("-p -t -s -e"),
    "check-ignore": reads("-v -q"),
    "show-ref": reads("--heads --tags --verify"),
    worktree: { subcommands: { list: { options: "--porcelain" } } },
    add: acts(reads("-A -u -n -v -N --all --update --dry-run --verbose --intent-to-add")),
    commit: acts(reads("-m= -a -q -s --message= --all --quiet --signoff --allow-empty --dry-run", { never: /^:\W/ })),
    fetch: acts({ options: "-q -v --all --quiet --verbose --dry-run" }),
    push: acts({ options: "-q -v --quiet --verbose --dry-run" }),
  },
};

/**
 * What selects tests in the common JavaScript runners. Which runner gets it is not known, so no option here takes
 * the next word: that is checked as a path.
 */
const TEST_RUNNER = `-t --run --grep? --testNamePattern? --runInBand --bail? --verbose --silent --no-color --no-coverage
  --passWithNoTests --watch=false --watchAll=false --reporter=verbose --reporter=dot`;
const packageManager = (testOptions: string): Usage => ({
  options: "--version",
  subcommands: {
    test: acts(reads(`-s --silent ${testOptions}`, { passedOn: TEST_RUNNER })),
    run: acts({ options: "-s --silent" }),
  },
});

/** An operand is a number or a branch, and never another repository's address. */
const ghReads = acts({
  options: "-c -L= -s= --comments --json= --limit= --state= --label= --author= --name-only --log --log-failed",
  operands: "text",
  never: /:/,
});
const holdfastReads = acts({ options: "--json --all", operands: "text" });

const cargo = `-q -v -p= -j= --quiet --verbose --package= --workspace --lib --bins --tests --all-targets --release
  --all --bin= --test= --features= --all-features --no-default-features --locked --offline`;
const go = acts(reads("-v -race -short -cover -failfast -json -run= -count= -timeout=", { never: /@/ }));

const SEARCH = `-e= -A= -B= -C= -m= -F -H -P -a -c -i -l -n -o -q -v -w -x --regexp= --after-context= --before-context=
  --max-count= --fixed-strings --ignore-case --line-number --count --files-with-matches --files-without-match
  --only-matching --invert-match --word-regexp --with-filename --no-filename --quiet --color? --context= --no-messages`;

/** What may stand before a program in an entry, without changing what its arguments mean. */
export const LAUNCHERS = ["python -m", "python3 -m", "uv run", "poetry run", "npx", "pnpm exec"].map((words) =>
  words.split(" "),
);

/** Other spellings of a command, which an entry and a command line may each use. */
export const SYNONYMS: [spelling: string[], usual: string[]][] = [
  [["git", "--no-pager"], ["git"]],
  [
    ["npm", "run", "test"],
    ["npm", "test"],
  ],
];

export const PROGRAMS: Record<string, Usage> = {
  git,
  gh: {
    subcommands: {
      pr: { subcommands: { list: ghReads, view: ghReads, diff: ghReads, checks: ghReads } },
      issue: { subcommands: { list: ghReads, view: ghReads } },
      run: { subcommands: { list: ghReads, view: ghReads } },
    },
  },
  holdfast: { subcommands: { list: holdfastReads, status: holdfastReads, log: holdfastReads } },
  npm: packageManager(""),
  // These two pass options on without a `--`.
  pnpm: packageManager(TEST_RUNNER),
  yarn: packageManager(TEST_RUNNER),
  jest: reads(TEST_RUNNER),
  vitest: { subcommands: { run: acts(reads(TEST_RUNNER)) } },
  tsc: { options: "--noEmit" },
  make: { options: "-j? -k -s --jobs? --keep-going --silent" },
  cargo: {
    subcommands: {
      build: acts({ options: cargo }),
      check: acts({ options: cargo }),
      clippy: acts({ options: cargo, passedOn: "-A= -D= -W=" }),
      fmt: acts({ options: "--check --all" }),
      test: acts(
        reads(`${cargo} --doc --no-run --no-fail-fast`, {
          passedOn: "--nocapture --show-output --exact --list --skip= --test-threads=",
        }),
      ),
    },
  },
  go: { subcommands: { test: go, vet: go } },
  // It reads further arguments from a file that is named after `@`.
  pytest: reads(
    `-q -v -x -s -l -k= -m= -n= -r= --quiet --verbose --exitfirst --maxfail= --tb= --lf --ff --no-header --co
    --collect-only --durations= --disable-warnings --ignore= --deselect= --no-cov --color=`,
    { never: /^@/ },
  ),

  ls: reads("-1 -A -F -R -S -a -d -h -i -l -p -r -s -t --all --almost-all --human-readable --recursive --color?"),
  cat: reads("-A -b -e -n -s -t -v --number"),
  head: reads("-0 -n= -c= -q -v --lines= --bytes="),
  tail: reads("-0 -n= -c= -q -v --lines= --bytes="),
  wc: reads("-c -l -m -w --bytes --lines --chars --words"),
  du: reads("-a -c -h -k -s -d= --max-depth="),
  cut: reads("-b= -c= -d= -f= -s"),
  sort: reads("-b -f -g -h -n -r -s -u -V -k= -t= --reverse --unique --numeric-sort"),
  grep: reads(`${SEARCH} -0 -E -I -L -h -r -s --extended-regexp --recursive --include= --exclude= --exclude-dir=`, {
    pattern: ANY,
  }),
  rg: reads(
    `${SEARCH} -N -S -U -s -u -g= -t= -T= --glob= --type= --type-not= --max-depth= --smart-case --multiline
    --hidden --no-ignore --no-heading --json --files -M= --max-columns= --iglob= --sort= --column --vimgrep --heading
    --count-matches --stats`,
    { pattern: ANY },
  ),
  find: reads(`-name= -iname= -path= -ipath= -regex= -type= -size= -mtime= -mmin= -maxdepth= -mindepth= -empty -not -a
    -and -o -or -prune -print -print0`),
  // A script can write and run commands. This admits one that prints lines, such as `10,20p` or `/a/,/b/p`.
  sed: reads("-n -E --quiet", { pattern: /^(?:(?:\d+|\$|\/[^/\\[\n]*\/)(?:,(?:\d+|\$|\/[^/\\[\n]*\/))?)?[pq]$/ }),
  echo: { options: "-n", operands: "text" },
  mkdir: { options: "-p -v --parents", operands: "changed" },
  touch: { options: "-c", operands: "changed" },
  rm: { options: "-f -v", operands: "changed" },
};
