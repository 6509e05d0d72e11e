import { randomUUID } from "node:crypto";
import { setImmediate as nextTask } from "node:timers/promises";
import { z } from "zod";
import { WITHDRAWN } from "../../machines/agent/answer.js";
import {
  GivenFile,
  Output,
  PermissionRequest,
  type Prompt,
  promptText,
  toBlocks,
} from "../../machines/agent/content.js";
import { Form } from "../../machines/agent/form.js";
import type { HistoryEntry, InProcessRun, InProcessTurn } from "../../machines/agent/in-process.js";
import { AgentError, type Health, type Loan, type LoanRequest, type PromptResult } from "../../machines/agent/port.js";
import { messageOf } from "../../machines/errors.js";
import { MessageJoiner } from "../../machines/session/messages.js";
import { parse } from "../../machines/values.js";
import { OUTPUT_ROOM } from "../heap.js";

/** A generator that never awaits would otherwise keep a cancel, and every other session, from being heard. */
const PARTS_PER_TASK = 1000;

const Part = z.discriminatedUnion("type", [...Output.options, GivenFile]);

const isIterable = (value: unknown) =>
  typeof value === "object" && value !== null && (Symbol.asyncIterator in value || Symbol.iterator in value);

const sizeOf = ({ prompt, reply }: HistoryEntry) => prompt.length + reply.length;

interface Running {
  cancellation: AbortController;
  abandon(): void;
}

/** A host's own model loop, lent like a process. It uses no timers and no I/O. */
export class InProcessLoan implements Loan {
  readonly canSteer = false;
  readonly speaksLate = false;
  readonly conversation: string;
  readonly #ended = new AbortController();
  #running: Running | undefined;
  /** A question can outlive the turn that asked it. */
  #latest: AbortController | undefined;
  #historySize: number;

  constructor(
    private readonly run: InProcessRun,
    private readonly request: LoanRequest,
    private readonly history: HistoryEntry[],
    private readonly onEnd: () => void,
  ) {
    this.conversation = request.conversation ?? randomUUID();
    this.#historySize = history.reduce((sum, entry) => sum + sizeOf(entry), 0);
  }

  async check(): Promise<Health> {
    return this.#ended.signal.aborted ? { state: "dead", cause: "The agent was abandoned." } : { state: "ready" };
  }

  prompt(prompt: Prompt): Promise<PromptResult> {
    return new Promise((resolve, reject) => {
      const abandon = () => reject(new AgentError("agent_exited", "The agent was abandoned."));
      if (this.#ended.signal.aborted) return abandon();
      this.#latest = new AbortController();
      this.#running = { cancellation: this.#latest, abandon };
      this.#consume(prompt, this.#running.cancellation).then(resolve, reject);
    });
  }

  async steer() {
    return false;
  }

  cancel() {
    this.#running?.cancellation.abort();
  }

  async restrict() {}

  rest() {}

  async hasBackgroundWork() {
    return false;
  }

  release() {
    return this.discard();
  }

  async discard() {
    this.#ended.abort();
    this.#running?.abandon();
    this.#latest?.abort();
    this.onEnd();
  }

  async #consume(prompt: Prompt, { signal }: AbortController): Promise<PromptResult> {
    const entry = { prompt: promptText(prompt), reply: "" };
    const messages = new MessageJoiner();
    const calls = new Set<string>();
    const endMessage = () => {
      messages.endMessage();
      this.request.listener.output({ type: "message_end" });
    };
    try {
      let count = 0;
      const parts = this.run(this.#turn(prompt, signal, endMessage));
      if (!isIterable(parts)) await this.#refuse(parts);
      for await (const part of parts) {
        if (this.#ended.signal.aborted) break;
        const output: Output | GivenFile =
          typeof part === "string" ? { type: "text", text: part } : parse(Part, part, "output of the agent");
        if (output.type === "text") {
          const { gap = "", words } = messages.add(output.text);
          entry.reply += gap + words;
        } else if (output.type === "tool" && !calls.has(output.id)) {
          calls.add(output.id);
          endMessage();
        }
        this.request.listener.output(output);
        if (++count % PARTS_PER_TASK === 0) await nextTask();
        if (signal.aborted) break;
      }
    } catch (error) {
      if (!signal.aborted) throw error instanceof AgentError ? error : new AgentError("agent_error", messageOf(error));
    } finally {
      this.#running = undefined;
      this.#remember(entry);
    }
    return { stopReason: signal.aborted ? "cancelled" : "end_turn" };
  }

  /** The oldest turns make room, so that no conversation fills the heap. */
  #remember(entry: HistoryEntry) {
    this.history.push(entry);
    this.#historySize += sizeOf(entry);
    while (this.#historySize > OUTPUT_ROOM) this.#historySize -= sizeOf(this.history.shift() as HistoryEntry);
  }

  async #refuse(returned: unknown): Promise<never> {
    const cause = await Promise.resolve(returned).then(
      () => "",
      (error) => ` It threw: ${messageOf(error)}`,
    );
    const fix = "Write `async *run(turn)`, and yield the reply";
    throw new AgentError("agent_error", `agents.${this.request.agentName}.run must be a generator. ${fix}.${cause}`);
  }

  #turn(prompt: Prompt, signal: AbortSignal, endMessage: () => void): InProcessTurn {
    const { session, cwd, settings, listener } = this.request;
    const question: InProcessTurn["question"] = async (input) => {
      const request =
        "title" in Object(input)
          ? parse(PermissionRequest, input, "permission request")
          : parse(Form, input, "question");
      if (signal.aborted || this.#ended.signal.aborted) return WITHDRAWN;
      endMessage();
      return listener.ask(request, signal);
    };
    return {
      prompt: promptText(prompt),
      content: toBlocks(prompt),
      history: this.history,
      signal,
      ask: async (request) =>
        (await question(typeof request === "string" ? { title: request } : request)).answer === "allowed",
      question,
      delegate: this.request.tools?.call,
      session,
      conversation: this.conversation,
      cwd,
      model: settings.model,
      options: settings.options ?? {},
    };
  }
}
