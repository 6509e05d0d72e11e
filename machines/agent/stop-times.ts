// Apart from the process chart, so that a command that starts the daemon does not load XState for them.
export const TERMINATE_GRACE = 1000;
export const KILL_DEADLINE = 5000;
