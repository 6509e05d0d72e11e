import { Argument, type Command } from "commander";
import { write } from "../output.js";

/** Each script passes the words up to the cursor to `holdfast __complete`, and offers files if that names nothing. */
const SCRIPTS = {
  bash: `_holdfast() {
  local word
  COMPREPLY=()
  while IFS= read -r word; do
    COMPREPLY+=("$word")
  done < <(holdfast __complete -- "\${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _holdfast holdfast
`,
  zsh: `#compdef holdfast
_holdfast() {
  local -a found
  found=(\${(f)"$(holdfast __complete -- "\${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#found )); then compadd -a found; else _files; fi
}
if [[ $funcstack[1] == _holdfast ]]; then _holdfast; else compdef _holdfast holdfast; fi
`,
  fish: `function __holdfast_complete
    set -l current (commandline -ct)
    set -l words (commandline -opc)
    set -e words[1]
    set -l found (holdfast __complete -- $words "$current" 2>/dev/null)
    if set -q found[1]
        printf '%s\\n' $found
    else
        __fish_complete_path "$current"
    end
end
complete -c holdfast -f -a '(__holdfast_complete)'
`,
};

export function completionCommands(program: Command) {
  program
    .command("completion")
    .description("print a shell's completion script, as for `source <(holdfast completion bash)`")
    .addArgument(new Argument("<shell>").choices(Object.keys(SCRIPTS)))
    .action((shell: keyof typeof SCRIPTS) => write(SCRIPTS[shell]));

  program.command("__complete [words...]", { hidden: true }).action(async (words: string[]) => {
    const found = await (await import("../complete.js")).complete(program, words);
    await write(found.map((word) => `${word}\n`).join(""));
  });
}
