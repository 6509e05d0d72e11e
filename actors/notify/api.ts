export interface Notice {
  /** Repeating a key within 30 days does nothing, so a client may send its notice again after a restart. */
  key: string;
  /** Markdown. */
  text: string;
  /** The session that it is about. A reply in the chat goes there. */
  sessionId?: string | undefined;
}

/** How any client tells a person something, wherever `[notify]` points. */
export interface Notices {
  /** Resolves once the notice is stored. False if there is no `[notify]`, and so nobody is told. */
  send(notice: Notice): Promise<boolean>;
}
