import type { TurnEntry } from "../../actors/session/api.js";
import type { FollowedEvent } from "../../machines/session/events.js";
import type { SessionStatus } from "../../machines/session/status.js";
import { call, route, withQuery } from "../cli/client.js";
import { whenBack } from "../cli/send/reconnect.js";
import { type Block, promptBlock, replyBlock } from "./blocks.js";
import { ShownTurn } from "./shown-turn.js";
import { coalesced, keepFollowing, streamOf } from "./streams.js";

/** In turns. Earlier ones are read as the person scrolls to them, and forgotten again afterwards. */
const PAGE = { first: 5, earlier: 20, kept: 200 };

/** One session as a screen shows it: its recent turns, what waits, and its status. It outlasts daemons. */
export class FollowedConversation {
  readonly path: string;
  /** Missing until it has been read. */
  status: SessionStatus | undefined;
  /** Why the session cannot be followed at the moment. */
  problem: Error | undefined;
  /** In the order in which they began. */
  turns: ShownTurn[] = [];
  /** Called once, when the recent history has been read. */
  onHistory: (turns: ShownTurn[]) => void = () => {};
  readonly #unended = new Map<string, ShownTurn>();
  /** By turn id: a steer's prompt, in the turn that it is meant for. */
  readonly #steers = new Map<string, Block<string>>();
  readonly #closed = new AbortController();
  /** The turn before which there may be more history. */
  #earliest: string | undefined;
  #readingEarlier: Promise<void> | undefined;

  constructor(
    readonly session: { id: string; cwd: string },
    private readonly changed: () => void,
    /** Whether an outcome that it shows counts as seen, and so brings no notice. */
    private readonly isWatching = true,
  ) {
    this.path = route`/v1/sessions/${session.id}`;
    const report = (problem: Error | undefined) => {
      this.problem = problem;
      changed();
    };
    void keepFollowing((connected) => this.#follow(connected), report, this.#closed.signal);
  }

  /** The prompts that have yet to run, in their order. */
  get waiting(): ShownTurn[] {
    return this.status?.queue.flatMap((id) => this.#unended.get(id) ?? []) ?? [];
  }

  get running(): ShownTurn | undefined {
    return this.turns.findLast((turn) => turn.entry && !turn.outcome);
  }

  readonly refresh = coalesced(async () => {
    // A failure also ends the stream, and the next one reads the status again.
    if (!this.#closed.signal.aborted)
      this.status = await call<SessionStatus>("GET", this.path).catch(() => this.status);
    this.#showSteers();
    this.changed();
  }, 50);

  /** Waits out a restart, so the request has to be harmless to repeat. */
  async post<Result>(path: string, body?: object): Promise<Result> {
    return whenBack(() => call<Result>("POST", this.path + path, body)).finally(this.refresh);
  }

  /** Shows something of the screen's own at the present end. */
  remark(...blocks: Block[]): void {
    const last = this.turns.at(-1);
    const turn = last && !last.outcome ? last : this.#betweenTurns();
    for (const block of blocks) turn.add(block);
    this.changed();
  }

  /** For as long as the screen is open. */
  async followRun(id: string): Promise<void> {
    const { followWorkflowRun } = await import("./workflow-run.js");
    return followWorkflowRun(id, (text) => this.remark(replyBlock(text)), this.#closed.signal);
  }

  readEarlier(): void {
    const before = this.#earliest;
    if (!before || this.problem) return;
    const read = async () => {
      const entries = await this.#page({ before, limit: PAGE.earlier });
      const turns = await this.#replay(entries);
      if (before !== this.#earliest) return;
      this.turns.unshift(...turns.filter((turn) => !this.#has(turn.entry?.id)));
      this.#earliest = entries[0]?.id;
      this.changed();
    };
    this.#readingEarlier ??= read()
      .catch(() => {})
      .then(() => {
        this.#readingEarlier = undefined;
      });
  }

  forgetEarlier(): void {
    if (this.turns.length <= PAGE.kept + PAGE.earlier) return;
    this.turns = this.turns.slice(-PAGE.kept);
    this.#earliest = this.turns.find(({ entry }) => entry)?.entry?.id;
  }

  close(): void {
    this.#closed.abort();
  }

  /** Unfinished turns come from their first event, so a new daemon needs no cursor, and a crash leaves no stale text. */
  async #follow(connected: () => void) {
    const path = withQuery(`${this.path}/events`, { history: 0, watching: this.isWatching });
    let hasHistory = false;
    for await (const events of streamOf<FollowedEvent>(path, this.#closed.signal)) {
      if (events.length === 0) continue;
      // Only now, so that no turn can end between the history and the stream.
      if (!hasHistory) await this.#readRecent().then(connected);
      hasHistory = true;
      for (const event of events) await this.#take(event);
      this.#showSteers();
      this.changed();
    }
  }

  async #readRecent() {
    const status = await call<SessionStatus>("GET", this.path);
    const entries = await this.#page({ newest: true, limit: PAGE.first });
    const kept = this.turns.filter(({ entry, outcome }) => !entry || outcome);
    const isJoined = kept.some(({ entry }) => entry && entry.id === entries[0]?.id);
    const isNew = ({ id }: TurnEntry) => !isJoined || !kept.some(({ entry }) => entry?.id === id);
    const recent = await this.#replay(entries.filter(isNew));
    const unended = entries.filter(({ outcome }) => !outcome);
    for (const id of status.queue) if (!entries.some((entry) => entry.id === id)) unended.push(await this.#entry(id));
    if (!this.status) this.onHistory(recent);
    if (!isJoined) this.#earliest = entries[0]?.id;
    this.turns = isJoined ? [...kept, ...recent] : recent;
    this.status = status;
    this.#unended.clear();
    this.#steers.clear();
    for (const entry of unended) this.#accept(entry);
  }

  #page(query: Parameters<typeof withQuery>[1]) {
    return call<TurnEntry[]>("GET", withQuery(`${this.path}/turns`, { ...query, activity: true }));
  }

  #replay(entries: TurnEntry[]): Promise<ShownTurn[]> {
    const replay = async (entry: TurnEntry) => {
      const turn = new ShownTurn(this.session.cwd, entry);
      const hasEvents = entry.mode !== "activity" && !entry.outcome?.joined;
      const path = this.path + route`/turns/${entry.id}/events`;
      if (hasEvents)
        for await (const events of streamOf<FollowedEvent>(path, this.#closed.signal))
          for (const event of events) turn.take(event);
      if (!turn.outcome && entry.outcome) turn.end(entry.outcome);
      return turn;
    };
    return Promise.all(entries.filter(({ outcome }) => outcome).map(replay));
  }

  #has = (id: string | undefined) => this.turns.some(({ entry }) => entry?.id === id);

  #betweenTurns(): ShownTurn {
    const last = this.turns.at(-1);
    if (last && !last.entry) return last;
    const turn = new ShownTurn(this.session.cwd);
    this.turns.push(turn);
    return turn;
  }

  async #take(event: FollowedEvent) {
    if (["state", "accepted", "permission", "question", "answer", "outcome"].includes(event.type)) this.refresh();
    if (event.type === "state") return;
    if (event.type === "activity") return this.#has(event.id) || this.turns.push(...(await this.#readEnded(event.id)));
    // What is said between turns comes again, whole, as `activity`.
    if (!event.turn) return event.type === "text" || this.#betweenTurns().take(event);
    if (!this.#unended.has(event.turn) && !this.#has(event.turn)) this.#accept(await this.#entry(event.turn));
    const turn = this.#unended.get(event.turn);
    if (!turn) return;
    if (event.type === "outcome" && event.outcome.kind === "deferred") return;
    if (event.type === "started" || event.type === "outcome") this.#begin(event.turn, turn, event);
    turn.take(event);
    if (event.type === "outcome") this.#unended.delete(event.turn);
  }

  #entry = (id: string) => call<TurnEntry>("GET", this.path + route`/turns/${id}`);

  #readEnded = async (id: string) => this.#replay([await this.#entry(id)]);

  #accept(entry: TurnEntry) {
    this.#unended.set(entry.id, new ShownTurn(this.session.cwd, { ...entry, outcome: undefined }));
  }

  /** An agent that cannot be steered gets the prompt as its next turn, and until then it is in the queue. */
  #showSteers() {
    for (const [id, turn] of this.#unended) {
      if (turn.entry?.mode !== "steer" || this.turns.includes(turn) || !this.running) continue;
      const block = this.#steers.get(id) ?? promptBlock("", "↳");
      if (!this.#steers.has(id)) this.running.add(block);
      this.#steers.set(id, block);
      block.content = this.status?.queue.includes(id) ? "" : turn.prompt;
    }
  }

  /** A steer that has joined a turn keeps its prompt there, and shows nothing of its own. */
  #begin(id: string, turn: ShownTurn, event: FollowedEvent) {
    const steer = this.#steers.get(id);
    const hasJoined = event.type === "outcome" && event.outcome.joined;
    this.#steers.delete(id);
    if (steer) steer.content = hasJoined ? turn.prompt : "";
    if (steer && hasJoined) turn.clear();
    if (!this.turns.includes(turn)) this.turns.push(turn);
  }
}
