/** The streaming formats of four model APIs. Each turns one reply into its server-sent events. */

export interface ToolCall {
  name: string;
  namespace?: string | undefined;
  input: object;
}

export interface Reply {
  id: string;
  model: string;
  words: AsyncIterable<string> | string[];
  /** They follow the words. Several are made in parallel. */
  calls: ToolCall[];
}

type Event = Record<string, unknown> | string;

export interface Dialect {
  path: RegExp;
  events(reply: Reply): AsyncIterable<Event>;
  /** For the side requests, such as titles, that are not streamed. */
  whole(text: string, reply: Reply): object;
}

/** A call's arguments arrive in pieces, none of which is JSON. */
function halves(input: object) {
  const text = JSON.stringify(input);
  return [text.slice(0, text.length >> 1), text.slice(text.length >> 1)];
}

const chatCompletions: Dialect = {
  path: /\/chat\/completions$/,
  async *events({ id, model, words, calls }) {
    const envelope = { id, model, created: 1, object: "chat.completion.chunk" };
    const step = (delta: object) => ({ ...envelope, choices: [{ index: 0, delta, finish_reason: null }] });
    yield step({ role: "assistant", content: "" });
    for await (const content of words) yield step({ content });
    for (const [index, { name, input }] of calls.entries()) {
      yield step({
        tool_calls: [{ index, id: `call_${id}_${index}`, type: "function", function: { name, arguments: "" } }],
      });
      for (const half of halves(input)) yield step({ tool_calls: [{ index, function: { arguments: half } }] });
    }
    yield {
      ...envelope,
      choices: [{ index: 0, delta: {}, finish_reason: calls.length > 0 ? "tool_calls" : "stop" }],
      usage: { prompt_tokens: 7, completion_tokens: 3, total_tokens: 10 },
    };
    yield "[DONE]";
  },
  whole: (content, { id, model }) => ({
    id,
    model,
    created: 1,
    object: "chat.completion",
    choices: [{ index: 0, finish_reason: "stop", message: { role: "assistant", content } }],
  }),
};

const assistantItem = (id: string, text: string) => ({
  id: `msg_${id}`,
  type: "message",
  role: "assistant",
  content: text ? [{ type: "output_text", text, annotations: [] }] : [],
});

const responses: Dialect = {
  path: /\/responses$/,
  async *events({ id, model, words, calls }) {
    const response = { id: `resp_${id}`, object: "response", model };
    const output: object[] = [];
    const added = (item: object) => ({ type: "response.output_item.added", output_index: output.length, item });
    const done = (item: object) => ({ type: "response.output_item.done", output_index: output.push(item) - 1, item });
    yield { type: "response.created", response };
    let said = "";
    for await (const delta of words) {
      if (!said) yield added(assistantItem(id, ""));
      said += delta;
      yield { type: "response.output_text.delta", item_id: `msg_${id}`, output_index: 0, content_index: 0, delta };
    }
    if (said) yield done(assistantItem(id, said));
    for (const [index, { name, namespace, input }] of calls.entries()) {
      const item = { id: `fc_${id}_${index}`, type: "function_call", call_id: `call_${id}_${index}`, name, namespace };
      yield added({ ...item, arguments: "" });
      yield done({ ...item, arguments: JSON.stringify(input) });
    }
    const usage = { input_tokens: 7, output_tokens: 3, total_tokens: 10 };
    yield { type: "response.completed", response: { ...response, status: "completed", output, usage } };
  },
  whole: (text, { id, model }) => ({
    id,
    model,
    object: "response",
    status: "completed",
    output: [assistantItem(id, text)],
  }),
};

const anthropicMessage = ({ id, model }: Reply) => ({
  id: `msg_${id}`,
  model,
  type: "message",
  role: "assistant",
  usage: { input_tokens: 7, output_tokens: 3 },
});

const messages: Dialect = {
  path: /\/messages$/,
  async *events(reply) {
    const { id, words, calls } = reply;
    let index = -1;
    const start = (content_block: object) => ({ type: "content_block_start", index: ++index, content_block });
    const delta = (change: object) => ({ type: "content_block_delta", index, delta: change });
    const stop = () => ({ type: "content_block_stop", index });
    yield { type: "message_start", message: { ...anthropicMessage(reply), content: [], stop_reason: null } };
    for await (const text of words) {
      if (index < 0) yield start({ type: "text", text: "" });
      yield delta({ type: "text_delta", text });
    }
    if (index === 0) yield stop();
    for (const [number, { name, input }] of calls.entries()) {
      yield start({ type: "tool_use", id: `toolu_${id}_${number}`, name, input: {} });
      for (const partial_json of halves(input)) yield delta({ type: "input_json_delta", partial_json });
      yield stop();
    }
    yield {
      type: "message_delta",
      delta: { stop_reason: calls.length > 0 ? "tool_use" : "end_turn" },
      usage: { output_tokens: 3 },
    };
    yield { type: "message_stop" };
  },
  whole: (text, reply) => ({ ...anthropicMessage(reply), stop_reason: "end_turn", content: [{ type: "text", text }] }),
};

const candidate = (parts: object[], finishReason?: string) => ({
  candidates: [{ content: { role: "model", parts }, finishReason }],
});

const generateContent: Dialect = {
  path: /:(stream)?generateContent$/i,
  async *events({ words, calls }) {
    for await (const text of words) yield candidate([{ text }]);
    const parts = calls.map(({ name, input }) => ({ functionCall: { name, args: input } }));
    yield {
      ...candidate(parts.length > 0 ? parts : [{ text: "" }], "STOP"),
      usageMetadata: { promptTokenCount: 7, candidatesTokenCount: 3, totalTokenCount: 10 },
    };
  },
  whole: (text) => candidate([{ text }], "STOP"),
};

export const DIALECTS = [chatCompletions, responses, messages, generateContent];
