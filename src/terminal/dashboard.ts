import { Input, type KeyId, matchesKey } from "@earendil-works/pi-tui";
import { messageOf } from "../../machines/errors.js";
import { call, route } from "../cli/client.js";
import { FollowedConversation } from "./conversation.js";
import type { View } from "./display.js";
import { askForSession } from "./new-session.js";
import { Panel } from "./panel.js";
import { QuestionBox } from "./questions.js";
import { problemText, type Screens } from "./screens.js";
import { drawRows, folderOf, isBusy, type ListedSession, type SessionRow } from "./session-rows.js";
import { bold, cyan, dim, red, yellow } from "./style.js";
import { type Hint, hints, oneLine, plural, rule, shortPath, spread, wrap } from "./text.js";
import { TranscriptWindow } from "./transcript.js";

/** A selection that only passes over a session does not read its history. */
const PREVIEW_DELAY = 80;

interface Preview {
  conversation: FollowedConversation;
  transcript: TranscriptWindow;
  questions: QuestionBox;
}

/** What takes the keys in place of the list. */
type Focus =
  { on: "filter" } | { on: "question" | "form"; panel: Panel } | { on: "confirmation"; question: string; act(): void };

const keyOf = ({ id, name }: ListedSession) => id || name;

/** All sessions, with the end of the selected one's conversation below them. */
export class Dashboard implements View {
  #filter = new Input();
  #focus: Focus | undefined;
  #preview: Preview | undefined;
  #previewing: NodeJS.Timeout | undefined;
  #message = "";
  /** The rows in sight: the first, and how many fit. */
  readonly #window = { top: 0, height: 1 };

  constructor(
    private readonly screens: Screens,
    /** The selection stays with its session when the rows move. */
    private selectedKey?: string,
  ) {}

  get #rows(): SessionRow[] {
    const wanted = this.#filter.getValue().toLowerCase();
    const matches = ({ session }: SessionRow) =>
      [session.name, session.title, session.agent, folderOf(session), session.needs ?? session.state].some((text) =>
        text?.toLowerCase().includes(wanted),
      );
    return wanted ? this.screens.list.rows.filter(matches) : this.screens.list.rows;
  }

  /** The selected row. If its session has gone, the first one becomes it. */
  #selection(rows = this.#rows) {
    this.selectedKey ??= this.screens.list.wanting()[0]?.id;
    const index = Math.max(
      0,
      rows.findIndex(({ session }) => keyOf(session) === this.selectedKey),
    );
    const session = rows[index]?.session;
    if (session) this.selectedKey = keyOf(session);
    return { index, session };
  }

  close(): void {
    clearTimeout(this.#previewing);
    this.#preview?.conversation.close();
    [this.#preview, this.#previewing] = [undefined, undefined];
  }

  scroll(lines: number): void {
    const focus = this.#focus;
    (focus && "panel" in focus ? focus.panel : this.#preview?.transcript)?.scroll(lines);
  }

  render(width: number, height: number): string[] {
    const { list } = this.screens;
    if (!list.isRead && !list.problem) return [];
    const rows = this.#rows;
    const { index, session } = this.#selection(rows);
    this.#updatePreview(session);
    const room = height - 3;
    const hasPanel = this.#focus && "panel" in this.#focus;
    const listed = this.#list(rows, index, width, Math.max(1, Math.floor(room / (hasPanel ? 5 : 2)) - 1));
    const below = this.#below(session, width, room - listed.length - 1);
    const lines = [this.#heading(width), "", ...listed, "", ...below];
    return [...lines, ...Array<string>(Math.max(0, height - lines.length - 1)).fill(""), this.#footer(session, width)];
  }

  #heading(width: number): string {
    const { rows, problem } = this.screens.list;
    const needing = rows.filter(({ session }) => session.needs).length;
    const working = rows.filter(({ session }) => isBusy(session) && !session.needs).length;
    const counts = [
      needing > 0 && yellow(`${needing} ${needing === 1 ? "needs" : "need"} you`),
      working > 0 && cyan(`${working} working`),
      dim(plural(rows.length, "session")),
    ];
    const filter = this.#filter.getValue() && dim(`filter: ${oneLine(this.#filter.getValue())}`);
    const summary = problem ? problemText(problem) : counts.filter(Boolean).join(dim(" · "));
    return spread(`${bold("Holdfast")}  ${summary}`, filter, width);
  }

  #list(rows: SessionRow[], selected: number, width: number, height: number): string[] {
    if (rows.length === 0)
      return [this.#filter.getValue() ? "  No session matches." : "  No sessions yet. n starts one."];
    const window = this.#window;
    window.height = height;
    window.top = Math.max(0, selected - height + 1, Math.min(window.top, selected, rows.length - height));
    const lines = rows.slice(window.top, window.top + height).map((row, index) => ({
      ...row,
      isSelected: window.top + index === selected,
      isUnread: this.screens.list.unread.has(row.session.id),
    }));
    const outOfSight =
      rows.length > height ? [dim(`  ${window.top + 1}–${window.top + height} of ${rows.length}`)] : [];
    return [...drawRows(lines, width, Date.now()), ...outOfSight];
  }

  #below(session: ListedSession | undefined, width: number, height: number): string[] {
    if (this.#focus?.on === "form") return this.#focus.panel.render(width, height, true);
    if (!session) return [];
    const takesKeys = this.#focus?.on === "question" && !!this.#preview?.questions.isReadable;
    const question = this.#preview?.questions.panel?.render(width, height, takesKeys) ?? [];
    if (question.length >= height - 1) return question;
    const title = rule(
      `${bold(oneLine(session.name))} ${dim(`${oneLine(session.agent)} · ${shortPath(folderOf(session))}`)}`,
      width,
    );
    const problem = session.id
      ? []
      : wrap(oneLine(`\`holdfast status ${session.name}\` says why it is parked.`), width);
    return [title, ...(this.#preview?.transcript.render(width, height - question.length - 1) ?? problem), ...question];
  }

  #footer(session: ListedSession | undefined, width: number): string {
    const focus = this.#focus;
    if (focus?.on === "filter") return this.#filter.render(width)[0] ?? "";
    if (focus?.on === "confirmation") return yellow(`${focus.question} ${bold("y")}/n`);
    if (focus) return hints([...focus.panel.hints, ["Esc", "back"]], width);
    if (this.#message) return red(this.#message);
    const all: (Hint | false | undefined)[] = [
      session && ["Enter", "open"],
      !!this.#preview?.questions.panel && ["a", "answer"],
      session && (isBusy(session) || !!session.waitsFor) && ["c", "cancel"],
      ["n", "new"],
      ["q", "quit"],
      ["/", "filter"],
      this.screens.list.wanting().length > 0 && ["Tab", "next"],
      session && ["p", isHeld(session) ? "play" : "pause"],
      session && ["x", "close"],
    ];
    return hints(all, width);
  }

  #leaveSettledQuestion() {
    if (this.#focus?.on === "question" && this.#focus.panel !== this.#preview?.questions.panel) this.#focus = undefined;
  }

  #updatePreview(session: ListedSession | undefined) {
    if (this.#preview && this.#preview.conversation.session.id !== session?.id) this.close();
    this.#preview?.questions.update();
    this.#leaveSettledQuestion();
    if (this.#preview || !session?.id) return;
    this.#previewing ??= setTimeout(() => {
      const { redraw } = this.screens.display;
      const { session } = this.#selection();
      this.#previewing = undefined;
      if (!session?.id) return;
      // A dashboard stays open when its person leaves the desk.
      const conversation = new FollowedConversation(session, redraw, false);
      const questions = new QuestionBox(conversation, redraw, this.screens.track);
      this.#preview = { conversation, transcript: new TranscriptWindow(conversation), questions };
    }, PREVIEW_DELAY);
  }

  handleInput(key: string) {
    const is = (...names: KeyId[]) => names.some((name) => matchesKey(key, name));
    this.#leaveSettledQuestion();
    const focus = this.#focus;
    this.#message = "";
    if (!focus) return this.#command(is);
    if (is("escape", "ctrl+c") || focus.on === "confirmation" || (focus.on === "filter" && is("enter", "up", "down"))) {
      this.#focus = undefined;
      if (focus.on === "confirmation" && is("y")) focus.act();
      if (focus.on === "filter" && is("escape", "ctrl+c")) this.#filter = new Input();
    } else if (focus.on === "filter") this.#filter.handleInput(key);
    else if (focus.on === "form" || !is("enter") || this.#preview?.questions.isReadable) focus.panel.handleInput(key);
  }

  #command(is: (...names: KeyId[]) => boolean) {
    const rows = this.#rows;
    const { index, session } = this.#selection(rows);
    const select = (at: number) => this.#select(rows[Math.max(0, Math.min(at, rows.length - 1))]?.session);
    if (is("q", "ctrl+c", "ctrl+d")) this.screens.quit();
    else if (is("up", "k")) select(index - 1);
    else if (is("down", "j")) select(index + 1);
    else if (is("pageUp")) select(index - this.#window.height);
    else if (is("pageDown")) select(index + this.#window.height);
    else if (is("home")) select(0);
    else if (is("end")) select(rows.length - 1);
    else if (is("tab", "ctrl+g")) this.#selectNext();
    else if (is("/")) this.#focus = { on: "filter" };
    else if (is("escape")) this.#filter = new Input();
    else if (is("n")) void this.#create();
    else if (!session?.id) return;
    else if (is("enter", "right")) this.screens.showChat(session);
    else if (is("a")) this.#answer(session);
    else if (is("c")) this.#cancel(session);
    else if (is("p") && isHeld(session)) this.#signal(session, "play");
    else if (is("p")) this.#confirm(`Pause ${session.name}?`, () => this.#signal(session, "pause"));
    else if (is("x")) this.#confirm(`Close ${session.name} for good?`, () => this.#signal(session, "close"));
  }

  /** A reply counts as read when the selection leaves its preview. */
  #select(session: ListedSession | undefined) {
    if (this.#preview) this.screens.list.unread.delete(this.#preview.conversation.session.id);
    if (session) this.selectedKey = keyOf(session);
  }

  #selectNext() {
    const wanting = this.screens.list.wanting();
    this.#filter = new Input();
    this.#select(wanting[(wanting.findIndex((session) => keyOf(session) === this.selectedKey) + 1) % wanting.length]);
  }

  /** The preview may still be that of the row before. */
  #previewOf = ({ id }: ListedSession) => (this.#preview?.conversation.session.id === id ? this.#preview : undefined);

  #answer(session: ListedSession) {
    const panel = this.#previewOf(session)?.questions.panel;
    if (panel) this.#focus = { on: "question", panel };
    else if (session.needs === "permission" || session.needs === "question") this.screens.showChat(session);
    else this.#message = `${oneLine(session.name)} asks nothing at the moment.`;
  }

  /** Names the turn that was running at the key, so that the confirmation cannot reach the next one. */
  #cancel(session: ListedSession) {
    const turn = this.#previewOf(session)?.conversation.status?.turn ?? session.turn;
    if (!turn && session.waitsFor)
      this.#confirm(`Stop the children of ${session.name}?`, () => this.#signal(session, "cancel", { turn: null }));
    else if (!turn) this.#message = `${oneLine(session.name)} runs no turn.`;
    else this.#confirm(`Cancel the turn of ${session.name}?`, () => this.#signal(session, "cancel", { turn }));
  }

  #confirm(question: string, act: () => void) {
    this.#focus = { on: "confirmation", question: oneLine(question), act };
  }

  #signal({ id }: ListedSession, signal: string, body?: object) {
    const complain = (error: unknown) => {
      this.#message = oneLine(messageOf(error));
    };
    const request = call("POST", route`/v1/sessions/${id}/${signal}`, body).catch(complain);
    this.screens.track(request.then(() => this.screens.list.refresh(id)));
  }

  async #create() {
    const { display, list } = this.screens;
    const panel = new Panel(display.redraw);
    const focus: Focus = { on: "form", panel };
    this.#focus = focus;
    const sessions = list.rows.map(({ session }) => session);
    const created = await askForSession(panel, sessions);
    if (created) list.refresh(created.id);
    if (this.#focus !== focus) return;
    this.#focus = undefined;
    if (created) this.screens.showChat(created);
    display.redraw();
  }
}

const isHeld = ({ state }: ListedSession) => state === "paused" || state === "blocked";
