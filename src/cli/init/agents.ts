import { confirm, select } from "@clack/prompts";
import { diagnoseAgent } from "../../../actors/agent/diagnose.js";
import { findBubblewrap } from "../../../actors/workspace/sandbox-bubblewrap.js";
import { Access } from "../../../machines/agent/access.js";
import { PRESET_NAMES } from "../../../machines/agent/presets/index.js";
import { CliError } from "../failure.js";
import { note } from "../output.js";
import { answer, type InitStep } from "./step.js";

const ACCESS_HINTS: Record<Access, string> = {
  "read-only": "refuses changes and commands",
  ask: "asks you each time",
  edit: "edits inside its directory, and asks about the rest",
  full: "allows everything",
};

export const agentsStep: InitStep = async ({ flags, interactive }) => {
  const presets = await Promise.all(
    PRESET_NAMES.map(async (preset) => ({ preset, ...(await diagnoseAgent(preset, { preset })) })),
  );
  const suggested = presets.find(({ preset, ok }) => ok && preset !== "demo")?.preset ?? "demo";
  const options = presets.map(({ preset, ok, needsNode }) => ({
    value: preset,
    label: ok
      ? preset
      : `${preset} (${needsNode ? `installed, but needs Node ${needsNode} or later` : "not installed"})`,
  }));
  const ask = () =>
    answer(select({ message: "Which agent should new sessions use?", options, initialValue: suggested }));
  const name = flags.agent?.toLowerCase() ?? (interactive ? await ask() : suggested);
  const chosen = presets.find(({ preset }) => preset === name);
  if (!chosen) throw new CliError("invalid_argument", `--agent: expected one of ${PRESET_NAMES.join(", ")}.`);
  for (const { preset, ok, needsNode, message } of presets) if (!ok && (needsNode || preset === name)) note(message);

  const access = interactive ? await askAccess() : "ask";
  const canSandbox = await findBubblewrap().catch(() => false);
  const sandbox = canSandbox && interactive && (await askSandbox()) ? "\nsandbox = true" : "";
  const offer = canSandbox ? "\n# sandbox = true # it writes only in its directory, and does not see your keys" : "";
  // The demo agent stays, so that sessions begun without a file go on working.
  const others = presets.filter((other) => other.ok && other !== chosen);
  return [
    `defaultAgent = "${name}"`,
    `[agents.${name}]\npreset = "${name}"\naccess = "${access}" # ${Access.options.join(", ")}${sandbox || offer}`,
    ...others.map(({ preset }) => `[agents.${preset}]\npreset = "${preset}"${sandbox}`),
    `# A declared session exists once, whatever restarts.\n# [sessions.ops]\n# agent = "${name}"\n# cwd = "~/work/ops"`,
  ].join("\n\n");
};

function askSandbox() {
  const message = "Sandbox your agents? They could write only in their directory, and not see your keys or key ring.";
  return answer(confirm({ message, initialValue: false }));
}

function askAccess() {
  const options = Access.options.map((value) => ({ value, hint: ACCESS_HINTS[value] }));
  return answer(select<Access>({ message: "What may it do unasked?", options, initialValue: "ask" }));
}
