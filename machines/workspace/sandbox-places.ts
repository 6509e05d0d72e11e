const paths = (...lines: string[]) => lines.flatMap((line) => line.split(" "));

/** In the user's home. A sandbox hides them, unless its `write` names one. */
export const KEY_PLACES = paths(
  ".ssh .gnupg .password-store .local/share/keyrings .local/share/kwalletd .config/op .config/sops .vault-token",
  ".aws .azure .config/gcloud .kube .docker .config/containers/auth.json .terraform.d/credentials.tfrc.json",
  ".netrc .git-credentials .config/git/credentials .cache/git/credential .config/gh .config/glab-cli",
  ".pypirc .cargo/credentials .cargo/credentials.toml .gem/credentials .pgpass .my.cnf",
  ".Xauthority .mozilla .config/google-chrome .config/chromium .config/BraveSoftware .config/microsoft-edge",
);

/** In the user's home. What they hold runs at the next login or call of git, so they are read-only even in a workspace. */
export const STARTUP_PLACES = paths(
  ".profile .bashrc .bash_profile .bash_login .zshrc .zshenv .zprofile .config/fish",
  ".gitconfig .config/git .config/systemd .config/autostart",
);

/** A sandbox has empty ones of its own. */
export const TEMPORARY_PLACES = ["/tmp", "/var/tmp"];

/** What must stay of `/run`, which is hidden for its sockets: NixOS keeps its programs there. */
export const SYSTEM_PLACES = ["/run/current-system", "/run/opengl-driver"];

/** The state directory's own folders. A person may keep a project beside them. */
export const STATE_FOLDERS = ["agents", "compiled", "files", "run", "sandboxes", "unsent-notices", "uploads"];

/** Where these variables point is hidden, and a program that finds one set would wait for it or fail. */
export const OUTSIDE_VARIABLES = ["DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR"];
