/** What the mock model can do, and the tool with which each agent does it. */
import type { ToolCall } from "./dialects.js";

/** An action with its argument, such as `["run", "ls"]`, or a call spelt out for one agent. */
export type Action = [verb: keyof typeof TOOLS | "holdfast", argument?: string] | ToolCall;

const description = "A test";
/** Codex recognises a patch inside a shell command, and treats it as an edit. */
const patch = (change: string) => ({ cmd: `apply_patch <<'EOF'\n*** Begin Patch\n${change}\n*** End Patch\nEOF` });
const status = "in_progress";

/** By action and then by tool: the tool's input. */
const TOOLS = {
  run: {
    bash: (command) => ({ command, description }),
    Bash: (command) => ({ command, description }),
    run_shell_command: (command) => ({ command, description }),
    exec_command: (cmd, sandboxed) => ({
      cmd,
      ...(sandboxed && { sandbox_permissions: "require_escalated", justification: description }),
    }),
  },
  read: {
    Read: (file_path) => ({ file_path }),
    read_file: (file_path) => ({ file_path }),
    read: (filePath) => ({ filePath }),
    view: (path) => ({ path }),
    exec_command: (path) => ({ cmd: `cat ${path}` }),
  },
  /** Makes a file with the line "written". */
  write: {
    Write: (file_path) => ({ file_path, content: "written\n" }),
    write_file: (file_path) => ({ file_path, content: "written\n" }),
    write: (filePath) => ({ filePath, content: "written\n" }),
    create: (path) => ({ path, file_text: "written\n" }),
    exec_command: (path) => patch(`*** Add File: ${path}\n+written`),
  },
  /** Changes a file's line "written" to "edited". */
  edit: {
    Edit: (file_path) => ({ file_path, old_string: "written", new_string: "edited" }),
    replace: (file_path) => ({ file_path, instruction: description, old_string: "written", new_string: "edited" }),
    // OpenCode and Copilot have the same name for different tools, and each ignores the other's fields.
    edit: (path) => ({
      filePath: path,
      oldString: "written",
      newString: "edited",
      path,
      old_str: "written",
      new_str: "edited",
    }),
    exec_command: (path) => patch(`*** Update File: ${path}\n@@\n-written\n+edited`),
  },
  /** A plan with one step. */
  plan: {
    TaskCreate: (subject) => ({ subject, description }),
    todowrite: (content) => ({ todos: [{ content, status, priority: "high" }] }),
    write_todos: (step) => ({ todos: [{ description: step, status }] }),
    update_plan: (step) => ({ plan: [{ step, status }] }),
    sql: (step) => ({
      description,
      query: `INSERT INTO todos (id, title, status) VALUES ('a', '${step}', '${status}')`,
    }),
  },
  /** Gives a sub-agent this prompt, which may hold an order. */
  delegate: {
    Agent: (prompt) => ({ description, prompt, subagent_type: "general-purpose", run_in_background: false }),
    invoke_agent: (prompt) => ({ agent_name: "generalist", prompt }),
    task: (prompt) => ({
      description,
      prompt,
      subagent_type: "general",
      agent_type: "general-purpose",
      name: "helper",
    }),
  },
  /** The tool `get-env` of the reference MCP server, whatever the agent calls it. */
  mcp: { get_env: () => ({}) },
} satisfies Record<string, Record<string, (argument: string, sandboxed: boolean) => object>>;

/** Codex has a model search for these, or reach them from code, but also takes a plain call. */
const UNLISTED = [{ name: "exec_command" }, { name: "get_env", namespace: "mcp__everything" }];

export function offeredTools(body) {
  const declared = [body.tools ?? [], ...[body.input ?? []].flat().map((item) => item.tools ?? [])].flat();
  return declared.flatMap((tool) =>
    (tool.functionDeclarations ?? tool.tools ?? [tool.function ?? tool]).map(({ name }) => ({
      name,
      namespace: tool.type === "namespace" ? tool.name : undefined,
    })),
  );
}

/** `argument` is a tool's name and then its input as JSON. */
function delegationCall(argument: string, body): ToolCall {
  const [, name, input] = /^(\w+) (.*)$/s.exec(argument);
  const offered = offeredTools(body).find((tool) =>
    new RegExp(`holdfast\\W*_*${name}$`).test(`${tool.namespace ?? ""}${tool.name}`),
  );
  if (!offered) throw new Error(`The tool ${name} is not offered.`);
  return { ...offered, input: JSON.parse(input) };
}

/** Nothing, if the request offers no tool for the action. */
export function callsFor(action: Action, body): ToolCall[] {
  if (!Array.isArray(action)) return [action];
  const [verb, argument = ""] = action;
  if (verb === "holdfast") return [delegationCall(argument, body)];
  const sandbox = JSON.stringify(body)
    .match(/`sandbox_mode` is `[\w-]+`/g)
    ?.at(-1);
  for (const tool of [...offeredTools(body), ...(body.input ? UNLISTED : [])]) {
    const inputOf = TOOLS[verb][/get.env$/.test(tool.name) ? "get_env" : tool.name];
    if (inputOf) return [{ ...tool, input: inputOf(argument, !sandbox?.includes("full-access")) }];
  }
  return [];
}
