/** In bytes. A prompt's own limit, `limits.promptSize`, counts characters and applies within this. */
export const LARGEST_PROMPT_BODY = 200_000_000;
export const LARGEST_BODY = 1_000_000;

export const LONGEST_PAGE = 1000;

export const LONGEST_WAIT = 60_000;
