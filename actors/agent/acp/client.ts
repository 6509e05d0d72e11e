import { randomUUID } from "node:crypto";
import { createRequire } from "node:module";
import type { InitializeResponse, RequestPermissionResponse } from "@agentclientprotocol/sdk";
import { type AgentAnswer, WITHDRAWN } from "../../../machines/agent/answer.js";
import { elicitationResult, formOf } from "../../../machines/agent/elicitation.js";
import { type Complaint, classify, METHOD_NOT_FOUND, type Speaker } from "../../../machines/agent/faults.js";
import type { Form } from "../../../machines/agent/form.js";
import { AgentError } from "../../../machines/agent/port.js";
import { PermissionAsked } from "../../../machines/agent/updates.js";
import { messageOf } from "../../../machines/errors.js";
import type { AgentStreams } from "../transport/transport.js";
import { readLines } from "./lines.js";

const PROTOCOL_VERSION = 1;
const INVALID_MESSAGE = -32600;
const INVALID_PARAMS = -32602;
const INTERNAL_ERROR = -32603;

const permissionResult = ({ option: optionId }: AgentAnswer): RequestPermissionResponse => ({
  outcome: optionId === undefined ? { outcome: "cancelled" } : { outcome: "selected", optionId },
});

/** An error that the agent itself answered with, as opposed to a broken connection. */
export class RpcError extends Error implements Complaint {
  constructor(
    readonly code: number,
    message: string,
    readonly data?: unknown,
  ) {
    super(message);
  }
}

/** Receives what the agent sends about one conversation. */
export interface ConversationHandler {
  update(update: unknown): void;
  /** A notification outside the protocol. */
  extension(params: unknown): void;
  permission(request: PermissionAsked, withdrawn: AbortSignal, key: string): Promise<AgentAnswer>;
  form(form: Form, withdrawn: AbortSignal, key: string): Promise<AgentAnswer>;
}

export interface ClientOwner {
  /** The process may have had other clients, or may get them, whose ids must differ from this one's. */
  isOneOfSeveral?: boolean;
  now(): number;
  /** A child of a killed agent can still answer, while its commands are being ended. That answer counts for nothing. */
  wasKilled(): boolean;
  /** A line that is no JSON-RPC message. */
  noise(line: string): void;
  handlerFailed(error: unknown): void;
}

interface Message {
  id?: unknown;
  method?: string;
  params?: { sessionId?: string; update?: unknown; requestId?: unknown; elicitationId?: unknown };
  result?: unknown;
  error?: { code?: unknown; message?: unknown; data?: unknown };
}

interface OpenRequest {
  params: Message["params"];
  /** Takes the question from the person, and gives the agent `answer`. */
  withdraw(answer?: AgentAnswer): void;
}

/** The JSON-RPC client of one agent process. Each message is handled at once, so none overtakes another. */
export class AcpClient {
  /** By the conversation's id. */
  readonly handlers = new Map<string, ConversationHandler>();
  /** The agent's answer to `initialize`. */
  greeting: InitializeResponse | undefined;
  #nextId = 0;
  readonly #awaitedAnswers = new Map<unknown, { resolve(result: never): void; reject(error: unknown): void }>();
  readonly #openQuestions = new Map<unknown, OpenRequest>();
  /** By conversation. Agents list their commands even before they have answered the request that opens it. */
  readonly #earlyCommands = new Map<string, unknown>();
  #closedBy: (() => AgentError) | undefined;

  constructor(
    private readonly streams: AgentStreams,
    private readonly agent: Speaker,
    readonly owner: ClientOwner,
  ) {
    readLines(streams.output, (line) => {
      try {
        this.#receive(line);
      } catch (error) {
        // This runs inside the stream's own event, where a throw would end the host.
        owner.handlerFailed(error);
      }
    });
  }

  get capabilities() {
    return this.greeting?.agentCapabilities ?? {};
  }

  async initialize(): Promise<void> {
    const { version } = createRequire(import.meta.url)("holdfast/package.json");
    const greeting = await this.request<InitializeResponse>("initialize", {
      protocolVersion: PROTOCOL_VERSION,
      // Without `notices`, agents put their warnings into the reply.
      // With `subagent-transcript`, Claude passes on what its sub-agents say.
      clientCapabilities: {
        session: { notices: {} },
        elicitation: { form: {}, url: {} },
        _meta: { "subagent-transcript": true, ...this.agent.preset.clientMeta },
      },
      clientInfo: { name: "holdfast", version },
    });
    if (greeting?.protocolVersion !== PROTOCOL_VERSION) {
      const versions = `version ${greeting?.protocolVersion} of ACP, and Holdfast version ${PROTOCOL_VERSION}`;
      throw new AgentError("agent_unavailable", `Agent ${this.agent.name} speaks ${versions}.`);
    }
    this.greeting = greeting;
  }

  /**
   * Rejects with the agent's `RpcError`, or with the cause that `close` was given. `sending` hears the id before the
   * first byte is written, and what it returns is called before the last.
   */
  request<Result = unknown>(
    method: string,
    params: object,
    sending?: (id: string) => (() => void) | undefined,
  ): Promise<Result> {
    return new Promise((resolve, reject) => {
      if (this.#closedBy) throw this.#closedBy();
      const id = this.owner.isOneOfSeveral ? randomUUID() : this.#nextId++;
      this.#awaitedAnswers.set(id, { resolve, reject });
      this.#send({ id, method, params }, sending?.(`${id}`));
    });
  }

  /** As `request`, for one that an earlier client sent. `answered` is called before the next message is handled. */
  answerTo(id: string, answered?: () => void): Promise<unknown> {
    return new Promise((resolve, reject) => {
      if (this.#closedBy) throw this.#closedBy();
      const settle = (result: unknown) => {
        answered?.();
        resolve(result);
      };
      this.#awaitedAnswers.set(id, { resolve: settle, reject });
    });
  }

  notify(method: string, params: object): void {
    this.#send({ method, params });
  }

  listen(conversation: string, handler: ConversationHandler): void {
    this.handlers.set(conversation, handler);
    const commands = this.#earlyCommands.get(conversation);
    if (this.#earlyCommands.delete(conversation)) handler.update(commands);
  }

  withdrawQuestions(conversation: string): void {
    for (const { params, withdraw } of this.#openQuestions.values()) if (params?.sessionId === conversation) withdraw();
  }

  /** For `catch`: throws the agent's own error as the `AgentError` that it means. */
  readonly explain = (error: unknown): never => {
    throw error instanceof RpcError ? classify(error, this.agent, this.owner.now()) : error;
  };

  closeInput(): void {
    this.streams.input.end();
  }

  /** For a process that is gone. Every request fails with `cause`, now and later. */
  close(cause: () => AgentError): void {
    this.#closedBy = cause;
    for (const { reject } of this.#awaitedAnswers.values()) reject(cause());
    for (const question of this.#openQuestions.values()) question.withdraw();
  }

  #send(message: object, ending?: () => void) {
    const { input, writeAnnounced } = this.streams;
    if (!input.writable) return;
    const line = `${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`;
    if (ending && writeAnnounced) return writeAnnounced(line, ending);
    ending?.();
    input.write(line);
  }

  #receive(line: string) {
    const message = parseMessage(line);
    if (!message) return this.owner.noise(line);
    const { id, method, params } = message;
    if (method === "session/update") this.#takeUpdate(params?.sessionId ?? "", params?.update);
    else if (method === "$/cancel_request") this.#openQuestions.get(params?.requestId)?.withdraw();
    else if (method === "elicitation/complete") this.#completeVisit(params?.elicitationId);
    else if (!method) this.#takeAnswer(message);
    else if (id === undefined) this.handlers.get(params?.sessionId ?? "")?.extension(params);
    else if (method === "session/request_permission") this.#askPermission(message);
    else if (method === "elicitation/create") this.#askForm(message);
    else this.#send({ id, error: { code: METHOD_NOT_FOUND, message: "Method not found", data: { method } } });
  }

  #takeUpdate(conversation: string, update: unknown) {
    const handler = this.handlers.get(conversation);
    if (handler) handler.update(update);
    else if (Object(update).sessionUpdate === "available_commands_update")
      this.#earlyCommands.set(conversation, update);
  }

  #takeAnswer(answer: Message) {
    const { id, error } = answer;
    const request = this.#awaitedAnswers.get(id);
    if (!request || this.owner.wasKilled()) return;
    this.#awaitedAnswers.delete(id);
    if (!error && "result" in answer) request.resolve(answer.result as never);
    else if (typeof error?.code === "number" && typeof error.message === "string")
      request.reject(new RpcError(error.code, error.message, error.data));
    else request.reject(new RpcError(INVALID_MESSAGE, "Malformed answer", error));
  }

  #askPermission(message: Message) {
    const request = PermissionAsked.safeParse(message.params).data;
    void this.#ask(message, permissionResult, request && ((handler, ...rest) => handler.permission(request, ...rest)));
  }

  #askForm(message: Message) {
    const form = formOf(message.params);
    void this.#ask(message, elicitationResult, form && ((handler, ...rest) => handler.form(form, ...rest)));
  }

  /** The agent has seen by itself that a person did what its address asked for. */
  #completeVisit(elicitation: unknown) {
    for (const { params, withdraw } of elicitation === undefined ? [] : this.#openQuestions.values())
      if (params?.elicitationId === elicitation) withdraw({ answer: "answered" });
  }

  /** `put` is missing if the request could not be read. */
  async #ask(
    { id, params }: Message,
    resultOf: (answer: AgentAnswer) => object,
    put: ((handler: ConversationHandler, withdrawn: AbortSignal, key: string) => Promise<AgentAnswer>) | undefined,
  ) {
    if (!put) return this.#send({ id, error: { code: INVALID_PARAMS, message: "Invalid params" } });
    const withdrawn = new AbortController();
    // An agent that has asked again under the same id has its answer, and would take this one for the next.
    const isLatest = () => this.#openQuestions.get(id)?.withdraw === withdraw;
    const respond = (message: object) => isLatest() && this.#openQuestions.delete(id) && this.#send({ id, ...message });
    const withdraw = (answer = WITHDRAWN) => {
      respond({ result: resultOf(answer) });
      withdrawn.abort();
    };
    this.#openQuestions.set(id, { params, withdraw });
    try {
      const handler = this.handlers.get(params?.sessionId ?? "");
      const answer = handler ? await put(handler, withdrawn.signal, JSON.stringify(id)) : WITHDRAWN;
      if (this.streams.caughtUp) await this.streams.caughtUp;
      respond({ result: resultOf(answer) });
    } catch (error) {
      respond({ error: { code: INTERNAL_ERROR, message: messageOf(error) } });
    }
  }
}

function parseMessage(line: string): Message | undefined {
  try {
    const message = JSON.parse(line);
    return message.jsonrpc === "2.0" ? message : undefined;
  } catch {
    return undefined;
  }
}
