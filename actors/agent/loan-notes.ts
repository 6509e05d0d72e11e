import type { LoanNote, LoanState, NoteEntry, SentPrompt, Told } from "../../machines/agent/handover.js";
import type { LoanListener } from "../../machines/agent/port.js";
import type { Recording } from "./transport/transport.js";

const never = () => new Promise<never>(() => {});

/** Keeps a loan's note, from which the next host can take the loan up. Each change is noted before it has an effect. */
export class LoanNotes {
  /** The loan has been left to the next host. */
  hasLeft = false;
  #describe: (() => LoanState) | undefined;
  #entries: NoteEntry[] = [];
  #prompt: SentPrompt | undefined;
  /** How many reasons are on their way to the agent. */
  #telling = 0;
  /** The open questions, each with the prompt whose replay would ask it again. */
  readonly #questions = new Set<{ prompt: SentPrompt | undefined }>();

  constructor(
    private readonly recording: Recording,
    private readonly session: string,
    earlier?: LoanNote,
  ) {
    this.#prompt = earlier?.prompt;
    if (earlier?.prompt) this.#entries = ["sent"];
  }

  /** The conversation is open. */
  begin(describe: () => LoanState): void {
    this.#describe = describe;
    this.#refresh();
  }

  /** Returns what to call when only the prompt's line feed is left to write. */
  beginPrompt(request: string, wasCommand: boolean): () => void {
    const prompt = { offset: this.recording.position, request, wasCommand };
    this.#prompt = prompt;
    this.#write();
    return () => this.#prompt === prompt && this.#add("sent");
  }

  /** Returns what to call once it is known what the agent will have heard. */
  beginTelling(): (told: Told) => void {
    const prompt = this.#prompt;
    if (!prompt) return () => {};
    this.#telling++;
    this.#add("telling");
    return (told) => {
      this.#telling--;
      if (this.#prompt === prompt) this.#add({ told });
    };
  }

  /** For a next host that finds the outcome stored, although `rest` never came. */
  endPrompt(): void {
    if (this.#prompt && this.#describe && this.#questions.size === 0) this.#add({ answered: this.#describe() });
  }

  keep(fact: unknown): void {
    this.#add({ fact });
  }

  /** The session has stored how its run ended. */
  rest(): void {
    this.#prompt = undefined;
    this.#entries = [];
    this.#write();
  }

  /** The loan is ending. Its note stays for as long as its prompt may run. */
  end(isPrompting: boolean): void {
    if (this.hasLeft || !this.#describe) return;
    if (isPrompting) this.#add("doubt");
    else this.recording.remove(this.session);
    this.#describe = undefined;
  }

  /** The prompt of a loan that has ended runs no longer, although its process does. */
  forget(): void {
    if (!this.hasLeft) this.recording.remove(this.session);
  }

  /** False if no successor could go on from the note. */
  leave(isPrompting: boolean): boolean {
    const isSent = this.#entries.includes("sent") || !isPrompting;
    const isInDoubt = this.#isInDoubt || this.#telling > 0 || this.#entries.includes("doubt");
    this.hasLeft ||= !!this.#describe && isSent && !isInDoubt;
    return this.hasLeft;
  }

  /** Once the loan has been left, the session hears nothing, and the agent's questions wait for the next host. */
  around(listener: LoanListener): LoanListener {
    const noted =
      <News>(tell: (news: News) => void) =>
      (news: News) => {
        if (this.hasLeft) return;
        this.#refresh();
        tell(news);
      };
    return {
      output: (event) => this.hasLeft || listener.output(event),
      changed: noted(listener.changed),
      offered: noted(listener.offered),
      ask: async (...question) => {
        if (this.hasLeft) return never();
        const open = { prompt: this.#prompt };
        this.#questions.add(open);
        this.#refresh();
        const answer = await listener.ask(...question);
        if (this.hasLeft) return never();
        this.#questions.delete(open);
        // The session has kept the answer, which may hold a secret.
        this.recording.eraseAtNextWrite(this.session);
        this.#refresh();
        return answer;
      },
    };
  }

  get #isInDoubt() {
    return [...this.#questions].some(({ prompt }) => !prompt || prompt !== this.#prompt);
  }

  #refresh() {
    if (!this.#prompt) this.#write();
  }

  #write() {
    if (this.hasLeft || !this.#describe) return;
    const prompt = this.#prompt;
    const lines = [{ ...this.#describe(), prompt }, ...this.#entries, ...(this.#isInDoubt ? ["doubt"] : [])];
    this.recording.write(this.session, lines, prompt?.offset);
  }

  #add(entry: NoteEntry) {
    if (this.hasLeft || !this.#describe) return;
    // A fact that comes before its prompt is written again with that.
    if (!this.#prompt || typeof entry === "string") this.#entries.push(entry);
    this.recording.append(this.session, entry);
  }
}
