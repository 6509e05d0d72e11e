import { note, password, select, text } from "@clack/prompts";
import { stringify } from "smol-toml";
import { existingDirectory } from "../../../actors/paths.js";
import { PLATFORMS } from "../../../actors/platforms/index.js";
import type { Setup } from "../../../machines/chat/definition.js";
import { SharedOptions } from "../../../machines/chat/options.js";
import { messageOf } from "../../../machines/errors.js";
import { askNotify, NOTIFY_EXAMPLE } from "./notify.js";
import { answer, type InitStep } from "./step.js";

const EXAMPLE = `# To prompt from your phone, with ${PLATFORMS.map(({ type }) => type).join(", ")}:
# [platforms.phone]
# type = "telegram"
# token = { env = "TELEGRAM_BOT_TOKEN" }
# allow = [12345] # sender ids
# owners = [12345] # may use any session
# projects = ["~/work"] # and start one under these
# cwd = "~/work"

${NOTIFY_EXAMPLE}`;

const idsIn = (typed = "") => typed.split(/[\s,]+/).filter(Boolean);

export const platformsStep: InitStep = async ({ interactive }) => {
  if (!interactive) return EXAMPLE;
  const options = [
    { value: "", label: "Not now" },
    ...PLATFORMS.map(({ type, setup }) => ({ value: type, label: setup.title })),
  ];
  const chosen = await answer(select({ message: "Connect a chat platform?", options }));
  const platform = PLATFORMS.find(({ type }) => type === chosen);
  if (!platform) return EXAMPLE;

  const { type, setup } = platform;
  note(setup.steps.map((step, index) => `${index + 1}. ${step}`).join("\n"), setup.title);
  const lines = [`[platforms.${type}]`, `type = "${type}"`];
  for (const field of setup.fields) lines.push(await askField(field));
  note(setup.senderHint, "Who may write to it");
  const allow = await answer(
    text({
      message: "Your sender id (or none for now)",
      validate: (typed) => SharedOptions.shape.allow.safeParse(idsIn(typed)).error?.issues[0]?.message,
    }),
  );
  const typed = await answer(
    text({ message: "The directory that its sessions work in", initialValue: process.cwd(), validate: whyNoDirectory }),
  );
  const cwd = existingDirectory(typed.trim(), "cwd");
  const [owner] = idsIn(allow).filter((id) => id !== "*");
  const notify = owner ? await askNotify(type, setup, owner) : undefined;
  const reach = notify && { owners: [owner], projects: [cwd] };
  return [...lines, stringify({ allow: idsIn(allow), cwd, ...reach }), notify ?? NOTIFY_EXAMPLE].join("\n");
};

async function askField({ option, label, env }: Setup["fields"][number]): Promise<string> {
  const asked = env
    ? password({ message: `${label}, or nothing to read it from $${env}` })
    : text({ message: label, validate: (typed) => (typed?.trim() ? undefined : "This is needed.") });
  const value = (await answer(asked))?.trim();
  return value ? stringify({ [option]: value }).trim() : `${option} = { env = "${env}" }`;
}

function whyNoDirectory(typed = ""): string | undefined {
  try {
    existingDirectory(typed.trim(), "cwd");
    return undefined;
  } catch (error) {
    return messageOf(error);
  }
}
