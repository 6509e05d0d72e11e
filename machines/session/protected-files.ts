/** Files and folders whose content is run or grants rights. A change to one, at any depth, needs a person. */
export const PROTECTED_NAMES = [
  // Git. With a `HEAD`, any folder can pass for a repository.
  ".git .gitconfig .gitattributes .gitmodules .config/git HEAD .githooks .husky .pre-commit-config.yaml lefthook.yml",
  // Agents. Gemini gives `.env` to its commands.
  ".claude .claude.json .mcp.json .codex .gemini .env .copilot .opencode opencode.json opencode.jsonc .config/opencode",
  ".agents .cursor .vscode .github/agents .github/copilot .github/extensions .github/hooks .github/mcp.json",
  ".github/lsp.json",
  // Shells and package managers.
  ".bashrc .bash_profile .bash_login .profile .zshrc .zshenv .zprofile .envrc .ssh .npmrc .yarnrc .yarnrc.yml",
  "holdfast.toml",
].flatMap((names) => names.split(" "));

/** The variables that move an agent's settings elsewhere. */
export const SETTINGS_VARIABLES = [
  "CLAUDE_CONFIG_DIR",
  "CODEX_HOME",
  "COPILOT_HOME",
  "GEMINI_CLI_SYSTEM_SETTINGS_PATH",
  "OPENCODE_CONFIG",
  "OPENCODE_CONFIG_DIR",
];

/** One spelling for the names that some file system takes for the same. */
const fold = (name: string) =>
  name
    .normalize("NFKC")
    .replace(/\p{Default_Ignorable_Code_Point}/gu, "")
    .toLowerCase();

export function hasProtectedName(path: string): boolean {
  const folded = `/${fold(path)}/`;
  // A folder may well be named `head`.
  return PROTECTED_NAMES.some((name) => (name === "HEAD" ? folded.endsWith("/head/") : folded.includes(`/${name}/`)));
}
