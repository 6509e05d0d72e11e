/** How a shell command ended. */
export interface Exit {
  /** Its exit code, or the name of the signal that ended it. */
  ending: number | string | null;
  /** Cut off somewhere past the length that its caller asked for. */
  stdout: string;
  /** The end of both its outputs, masked. */
  tail: string;
}
