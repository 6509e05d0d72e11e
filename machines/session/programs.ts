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
  /** Paths that it reads or changes, or mere text. Without this, only the entry may give operands. */
  operands?: "read" | "changed" | "text";
  /** The first operand is a pattern or a script that has to match this, unless `-e` gives one. */
  pattern?: RegExp;
  /** No argument may match. */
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
  --exit-code --quiet`;
const GIT_COMMITS = `-0 -n= -i -E -F --max-count= --skip= --since= --after= --until= --before= --author= --committer=
  --grep= --all-match --invert-grep --regexp-ignore-case --all --branches? --tags? --remotes? --not --merges
  --no-merges --first-parent --ancestry-path --left-right --cherry-pick --reverse --topo-order --date-order
  --oneline --graph --decorate? --no-decorate --pretty? --format? --date= --relative-date --abbrev? --abbrev-commit
  --parents --follow --full-history --no-walk`;
const GIT_REFS = "--list --contains --merged --no-merged --sort= --format= --color? --no-color";
const gitLog = reads(`${GIT_COMMITS} ${GIT_DIFF} -L=`);

const git: Usage = {
  options: "--no-pager --no-optional-locks --version",
  // A pathspec from the top of the repository, a remote's address, and a format that runs gpg.
  never: /^:|^[\w.-]+@[\w.-]+:|%[-+ ]?G|%\(\*?signature/,
  subcommands: {
    log: gitLog,
    show: gitLog,
    diff: reads(`${GIT_DIFF} --cached --staged --merge-base`),
    status: reads("-s -b -v -z -u? --short --branch --long --verbose --porcelain? --untracked-files? --ignored?"),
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
    add: acts(reads("-A -u -n -v -N --all --update --dry-run --verbose --intent-to-add")),
    commit: acts(reads("-m= -a -q -s --message= --all --quiet --signoff --allow-empty --dry-run")),
    fetch: acts({ options: "-q -v --quiet --verbose --dry-run" }),
    push: acts({ options: "-q -v --quiet --verbose --dry-run" }),
  },
};

/** What follows `--` goes to a program that is not known here, so it can only be paths. */
const test = acts(reads("-s --silent"));
const run = acts({ options: "-s --silent" });
const packageManager: Usage = { options: "--version", subcommands: { test, run } };

const cargo = `-q -v -p= -j= --quiet --verbose --package= --workspace --lib --bins --tests --all-targets --release
  --features= --all-features --no-default-features --locked --offline`;
const go = acts(reads("-v -race -short -cover -failfast -json -run= -count= -timeout=", { never: /@/ }));

const SEARCH = `-e= -A= -B= -C= -m= -F -H -P -a -c -i -l -n -o -q -v -w -x --regexp= --after-context= --before-context=
  --max-count= --fixed-strings --ignore-case --line-number --count --files-with-matches --files-without-match
  --only-matching --invert-match --word-regexp --with-filename --no-filename --quiet --color?`;

export const PROGRAMS: Record<string, Usage> = {
  git,
  npm: packageManager,
  pnpm: packageManager,
  yarn: packageManager,
  make: { options: "-j? -k -s --jobs? --keep-going --silent" },
  cargo: {
    subcommands: {
      build: acts({ options: cargo }),
      check: acts({ options: cargo }),
      clippy: acts({ options: cargo }),
      test: acts(reads(`${cargo} --no-fail-fast`)),
    },
  },
  go: { subcommands: { test: go, vet: go } },
  // It reads further arguments from a file that is named after `@`.
  pytest: reads("-q -v -x -s -k= -m= --quiet --verbose --exitfirst --maxfail= --tb= --lf --no-header", { never: /^@/ }),

  ls: reads("-1 -A -F -R -S -a -d -h -i -l -p -r -s -t --all --almost-all --human-readable --recursive --color?"),
  cat: reads("-A -b -e -n -s -t -v --number"),
  head: reads("-0 -n= -c= -q -v --lines= --bytes="),
  tail: reads("-0 -n= -c= -q -v --lines= --bytes="),
  wc: reads("-c -l -m -w --bytes --lines --chars --words"),
  du: reads("-a -c -h -k -s -d= --max-depth="),
  cut: reads("-b= -c= -d= -f= -s"),
  sort: reads("-b -f -g -h -n -r -s -u -V -k= -t= --reverse --unique --numeric-sort"),
  grep: reads(`${SEARCH} -E -I -L -h -r -s --extended-regexp --recursive --include= --exclude= --exclude-dir=`, {
    pattern: ANY,
  }),
  rg: reads(
    `${SEARCH} -N -S -U -s -u -g= -t= -T= --glob= --type= --type-not= --context= --max-depth= --smart-case --multiline
    --hidden --no-ignore --no-heading --json --files`,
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
