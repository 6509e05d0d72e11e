/** How a shell command ended. */
export interface Exit {
  /** Its exit code, or the name of the signal that ended it. */
  ending: number | string | null;
  /** Cut off somewhere past the length that its caller asked for. */
  stdout: string;
  /** The end of both its outputs, masked. */
  tail: string;
}

const LAST_WORDS = 2000;

export const lastWordsOf = (tail: string) => tail.trim() && `\n${tail.trim().slice(-LAST_WORDS)}`;

/** Without the command, which often holds a token or a webhook's address: these words go to chats and logs. */
export function describeExit(role: string, { ending, tail }: Exit): string {
  const how = typeof ending === "number" ? `exited with ${ending}` : `was ended by ${ending}`;
  return `The ${role} ${how}.${lastWordsOf(tail)}`;
}
