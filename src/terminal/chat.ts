import { type KeyId, matchesKey } from "@earendil-works/pi-tui";
import type { ContentBlock } from "../../machines/agent/content.js";
import { readIntent, type ScreenCommand } from "../../machines/chat/routing.js";
import { messageOf } from "../../machines/errors.js";
import type { SessionStatus } from "../../machines/session/status.js";
import { usageFigures } from "../../machines/session/usage-wording.js";
import { call, route } from "../cli/client.js";
import { describePrompt } from "../cli/log.js";
import { duration } from "../cli/output.js";
import { gapBlock, remarkBlock, replyBlock } from "./blocks.js";
import { completionsOf } from "./commands.js";
import { FollowedConversation } from "./conversation.js";
import type { View } from "./display.js";
import type { Panel } from "./panel.js";
import { PromptEditor } from "./prompt-editor.js";
import { QuestionBox } from "./questions.js";
import { problemText, type Screens } from "./screens.js";
import { activityText, folderOf, isBusy, type ListedSession, stateText } from "./session-rows.js";
import { bold, dim, green, red, yellow } from "./style.js";
import { type Hint, hints, oneLine, plural, shortPath, spread } from "./text.js";
import { TranscriptWindow } from "./transcript.js";

const QUEUE_SHOWN = 3;
/** The other sessions wait for this one to be drawn. */
const LIST_DELAY = 300;
const NOTHING_ASKED = "Nothing is asked at the moment.";

/** One session's conversation. Leaving it cancels nothing. */
export class ChatScreen implements View {
  readonly #conversation: FollowedConversation;
  readonly #transcript: TranscriptWindow;
  readonly #questions: QuestionBox;
  readonly #editor: PromptEditor;
  /** The question that the keys go to. A question that finds a draft waits for Tab. */
  #answering: Panel | undefined;
  #drawn: Panel | undefined;
  /** Prompts and commands reach the daemon in the order of their typing. */
  #submitting = Promise.resolve();

  constructor(
    private readonly screens: Screens,
    private readonly opened: ListedSession,
    /** These go with the next prompt. */
    private files: ContentBlock[] = [],
  ) {
    const { display, list, drafts } = screens;
    this.#conversation = new FollowedConversation(opened, display.redraw);
    this.#transcript = new TranscriptWindow(this.#conversation);
    this.#questions = new QuestionBox(this.#conversation, display.redraw, screens.track);
    const names = () => list.rows.map(({ session }) => session.name);
    const completions = (typed: string) => completionsOf(typed, this.#conversation.status, names);
    this.#editor = new PromptEditor(display.tui, opened.cwd, completions, (text) => this.#submit(text));
    this.#editor.text = drafts.get(opened.id)?.text ?? "";
    this.#conversation.onHistory = (turns) => {
      for (const { prompt } of turns) this.#editor.remember(prompt);
      setTimeout(() => list.start(), LIST_DELAY);
    };
  }

  get #session(): ListedSession & Partial<SessionStatus> {
    return this.#conversation.status ?? this.opened;
  }

  get #focusedPanel(): Panel | undefined {
    return this.#answering === this.#questions.panel ? this.#answering : undefined;
  }

  close(): void {
    this.#keepDraft();
    this.#conversation.close();
  }

  #keepDraft() {
    this.screens.drafts.set(this.opened.id, { name: this.#session.name, text: this.#editor.text });
  }

  scroll(lines: number): void {
    (this.#focusedPanel ?? this.#transcript).scroll(lines);
  }

  render(width: number, height: number): string[] {
    const { status, problem } = this.#conversation;
    if (!status && !problem && this.#editor.isEmpty) return [];
    this.#questions.update();
    const { panel } = this.#questions;
    if (panel !== this.#drawn && this.#editor.isEmpty) this.#answering = panel;
    this.#drawn = panel;
    this.screens.list.unread.delete(this.opened.id);

    const editor = this.#focusedPanel ? [] : this.#editor.render(width);
    const end = [...editor, spread(hints(this.#hints(), width - this.#others().width), this.#others().text, width)];
    const progress = this.#progress(width);
    const room = height - end.length - progress.length - 1;
    const takesKeys = panel === this.#focusedPanel && this.#questions.isReadable;
    const question = panel?.render(width, room - (room > 20 ? 4 : 0), takesKeys) ?? [];
    const transcript = this.#transcript.render(width, room - question.length);
    return [this.#heading(width), ...transcript, ...progress, ...question, ...end];
  }

  #heading(width: number): string {
    const { name, agent, branch, access, choices, model = choices?.model, usage } = this.#session;
    const { cost, context } = usageFigures(usage);
    const facts = (all: (string | undefined)[]) => dim(oneLine(all.filter(Boolean).join(" · ")));
    const setup = facts([agent, model, access, shortPath(folderOf(this.#session)), branch]);
    return spread(`${bold(oneLine(name))}  ${setup}`, facts([cost, context && `context ${context}`]), width);
  }

  /** What waits, and what the session is doing. */
  #progress(width: number): string[] {
    const { waiting, running, problem } = this.#conversation;
    const session = this.#session;
    const queue = waiting.slice(0, QUEUE_SHOWN).map(({ prompt }) => dim(`  queued: ${oneLine(prompt)}`));
    if (waiting.length > QUEUE_SHOWN) queue.push(dim(`  and ${waiting.length - QUEUE_SHOWN} more`));
    if (this.files.length > 0) queue.push(dim(`  ${plural(this.files.length, "file")} will go with your next prompt`));
    const elapsed = isBusy(session) && running?.entry ? ` ${duration(Date.now() - running.entry.acceptedAt)}` : "";
    const isTold = (session.state === "idle" && !session.waitsFor) || this.#questions.panel;
    const state = isTold ? "" : `${stateText(session)}${dim(elapsed)}  ${dim(activityText(session))}`;
    const line = spread(
      problem ? problemText(problem) : state,
      this.#transcript.isAtEnd ? "" : yellow("↓ PgDn"),
      width,
    );
    return [...(line || queue.length > 0 ? [""] : []), ...queue, line];
  }

  #hints(): (Hint | false)[] {
    const cancel: Hint = ["Esc", "cancel turn"];
    if (this.#focusedPanel) return [...this.#focusedPanel.hints, ["Tab", "write"], cancel];
    if (this.#questions.panel) return [["Tab", "answer"], ["Enter", "queue"], cancel];
    if (!isBusy(this.#session) && this.#session.waitsFor)
      return [
        ["Esc", "stop children"],
        ["Enter", "send"],
        ["←", "sessions"],
      ];
    if (isBusy(this.#session)) return [cancel, ["Enter", "queue"], ["Ctrl+S", "steer"], ["←", "sessions"]];
    return [
      ["Enter", "send"],
      ["←", "sessions"],
      ["/help", "keys"],
      ["Ctrl+D", "leave"],
    ];
  }

  #wanting = () => this.screens.list.wanting().filter(({ id }) => id && id !== this.opened.id);

  #others() {
    const [first, ...rest] = this.#wanting();
    if (!first) return { text: "", width: 0 };
    const more = rest.length > 0 ? ` +${rest.length}` : "";
    const text = `${oneLine(first.name).slice(0, 20)} ${first.needs ? "needs you" : "replied"}${more} (Ctrl+G)`;
    return { text: (first.needs ? yellow : green)(text), width: text.length + 2 };
  }

  handleInput(key: string): void {
    const is = (...names: KeyId[]) => names.some((name) => matchesKey(key, name));
    const [editor, panel] = [this.#editor, this.#focusedPanel];
    const isBlank = (panel ?? editor).isEmpty;
    if (is("escape") && !editor.isCompleting) this.#cancel(this.#session.turn);
    else if (is("ctrl+c") && !panel && !isBlank) editor.text = "";
    else if (is("ctrl+c") || (is("ctrl+d") && isBlank)) this.screens.leaveChat(this.#session);
    else if (is("left") && isBlank) this.screens.showDashboard(this.opened.id);
    else if (is("ctrl+g")) this.#showNext();
    else if (is("ctrl+o")) this.#transcript.isExpanded = !this.#transcript.isExpanded;
    else if (is("tab") && this.#questions.panel && !editor.isCompleting)
      this.#answering = panel ? undefined : this.#questions.panel;
    else if (panel) this.#answer(panel, key);
    else if (is("pageUp", "pageDown")) this.#transcript.page(is("pageUp") ? -1 : 1);
    else if (is("alt+up")) this.#takeBack();
    else if (is("ctrl+s")) this.#steer();
    else editor.handleInput(key);
  }

  /** Words that come before a question can be read are the start of a prompt, as is the slash of a command. */
  #answer(panel: Panel, key: string) {
    const { isReadable, question } = this.#questions;
    const isCommand = key === "/" && panel.isEmpty && !(question && "fields" in question);
    if (isReadable && !isCommand) return panel.handleInput(key);
    if (matchesKey(key, "up") || matchesKey(key, "down")) return panel.handleInput(key);
    this.#editor.handleInput(key);
    if (!this.#editor.isEmpty) this.#answering = undefined;
  }

  #showNext() {
    const [next] = this.#wanting();
    if (next) this.screens.showChat(next);
  }

  #complain = (error: unknown) => this.#conversation.remark(gapBlock(), remarkBlock("!", messageOf(error), red));

  /** By the turn's id, so that a late key cannot reach the next turn. */
  #cancel(turn: string | undefined) {
    if (turn) this.#conversation.post(route`/turns/${turn}/cancel`).catch(this.#complain);
    else if (this.#session.waitsFor) this.#conversation.post("/cancel", { turn: null }).catch(this.#complain);
  }

  #takeBack() {
    const last = this.#conversation.waiting.at(-1);
    if (!last) return;
    this.#cancel(last.entry?.id);
    const blocks = last.entry?.prompt;
    if (!Array.isArray(blocks)) return this.#restore(last.prompt);
    this.files = [...blocks.filter(({ type }) => type !== "text"), ...this.files];
    this.#restore(describePrompt(blocks.filter(({ type }) => type === "text")));
  }

  #restore(text: string) {
    this.#editor.text = [text, this.#editor.text].filter(Boolean).join("\n");
    // The person may have left this screen since.
    this.#keepDraft();
  }

  #steer() {
    const { text } = this.#editor;
    this.#editor.text = "";
    this.#submit(text.trim(), "steer");
  }

  #submit(typed: string, mode?: "steer") {
    this.#transcript.toEnd();
    if (!typed) return;
    this.#editor.remember(typed);
    const { command, text } = readIntent(typed, []);
    const run = async () => {
      if (!command) return this.#send(typed, mode);
      const own = this.#commands[command as ScreenCommand] as ((text: string) => unknown) | undefined;
      const reply = await (own ? own(text) : this.#runInDaemon(command, text));
      if (typeof reply === "string") this.#conversation.remark(replyBlock(reply));
    };
    this.#submitting = this.#submitting.then(run).catch((error) => {
      this.#complain(error);
      if (!command || command === "steer") this.#restore(typed);
    });
    this.screens.track(this.#submitting);
  }

  async #send(text: string, mode?: "steer") {
    const prompt = this.files.length > 0 ? [{ type: "text", text }, ...this.files] : text;
    await this.#conversation.post("/turns", { prompt, mode, id: crypto.randomUUID() });
    this.files = [];
  }

  /** Never repeated: a second `/stop` could reach the next turn. */
  async #runInDaemon(command: string, text: string): Promise<string> {
    const { path, refresh } = this.#conversation;
    const request = call<{ reply: string; run?: string }>("POST", `${path}/commands`, { command, text });
    const { reply, run } = await request.finally(refresh);
    if (run) this.#conversation.followRun(run).catch(this.#complain);
    return reply;
  }

  /** A string is the command's reply. */
  readonly #commands: Record<ScreenCommand, (text: string) => unknown> = {
    help: async () => (await import("./help.js")).HELP,
    sessions: () => this.screens.showDashboard(this.opened.id),
    use: async (name) =>
      name
        ? this.screens.showChat(await call("GET", route`/v1/sessions/${name}`))
        : this.screens.showDashboard(this.opened.id),
    steer: (text) => (text ? this.#send(text, "steer") : "Add the words for the running turn."),
    approve: (choice) => {
      const { question } = this.#questions;
      const isForm = question && "fields" in question && question.fields.length > 0;
      if (isForm || !/^\d*$/.test(choice)) return "Press Tab, and choose an answer.";
      return this.#enter(choice || "yes");
    },
    answer: (text) => (text ? this.#enter(text) : "Add your answer."),
    deny: (reason) => {
      const { question } = this.#questions;
      const body = reason ? { reason } : {};
      return question ? this.#questions.send(question, { type: "deny", body }) : NOTHING_ASKED;
    },
  };

  #enter(text: string): string | undefined {
    const { panel, isReadable } = this.#questions;
    if (!panel) return NOTHING_ASKED;
    this.#answering = panel;
    if (isReadable) panel.enter({ text });
    this.screens.display.redraw();
    return undefined;
  }
}
