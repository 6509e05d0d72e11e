export interface TreePlace<Session> {
  session: Session;
  /** The lines that lead to it, two characters for each generation. */
  branch: string;
}

/** Children stand under their parent, and a family stands where its first member did. */
export function asTree<Session extends { name: string; parent?: string | undefined }>(
  sessions: Session[],
): TreePlace<Session>[] {
  const byName = new Map(sessions.map((session) => [session.name, session]));
  const children = new Map<Session | undefined, Session[]>();
  const placed = new Set<Session>();
  const place = (session: Session) => {
    if (placed.has(session)) return;
    placed.add(session);
    const parent = session.parent === undefined ? undefined : byName.get(session.parent);
    if (parent) place(parent);
    if (!children.get(parent)?.push(session)) children.set(parent, [session]);
  };
  for (const session of sessions) place(session);
  const below = (parent: Session | undefined, indent: string): TreePlace<Session>[] =>
    (children.get(parent) ?? []).flatMap((session, index, { length }) => {
      const [twig, trunk] = !parent ? ["", ""] : index === length - 1 ? ["└ ", "  "] : ["├ ", "│ "];
      return [{ session, branch: indent + twig }, ...below(session, indent + trunk)];
    });
  return below(undefined, "");
}
