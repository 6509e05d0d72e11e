import type { PermissionRequest } from "../agent/content.js";

/** Characters that act on a screen, reorder text, show as nothing, or pass for an ordinary space. */
const HIDDEN = /[^\P{Cc}\t\n]|[^\P{Z} ]|[\p{Cf}\p{Cs}\p{Default_Ignorable_Code_Point}]/gu;

/** The text with every character that could hide or disguise a part of it written out. */
export const revealed = (text: string): string =>
  text.replace(HIDDEN, (character) => {
    const code = (character.codePointAt(0) ?? 0).toString(16).padStart(4, "0");
    return code.length > 4 ? `\\u{${code}}` : `\\u${code}`;
  });

export const revealedLine = (text: string): string => revealed(text).replaceAll("\n", "\\n");

export interface QuestionPart {
  name: "command" | "directory" | "files" | "detail" | "input" | "diff";
  text: string;
}

/** All that a question authorises besides its title: whole, and `revealed`. Every screen shows these parts. */
export function partsOf(question: PermissionRequest): QuestionPart[] {
  const { command, cwd, paths = [], detail, diff } = question;
  const parts: QuestionPart[] = [
    { name: "command", text: command ?? "" },
    { name: "directory", text: oneLine(cwd ?? "") },
    { name: "files", text: paths.map(oneLine).join("\n") },
    { name: "detail", text: detail?.replaceAll("\r\n", "\n") ?? "" },
    { name: "input", text: inputText(question) },
    { name: "diff", text: diff?.replaceAll("\r\n", "\n").replace(/^\n|\n$/g, "") ?? "" },
  ];
  return parts.flatMap(({ name, text }) => (text ? { name, text: revealed(text) } : []));
}

const oneLine = (path: string) => path.replaceAll("\n", "\\n");

function inputText(question: PermissionRequest): string {
  const { input } = question;
  if (input === undefined) return "";
  if (typeof input !== "object" || input === null || Array.isArray(input)) return JSON.stringify(input, null, 2);
  const fields = Object.entries(input).filter(([field, value]) => !isRepeated(field, value, question));
  return fields.length > 0 ? JSON.stringify(Object.fromEntries(fields), null, 2) : "";
}

/** Whether another part already shows this argument, whole and with the same meaning. */
function isRepeated(field: string, value: unknown, { title, command, cwd, paths, detail, diff }: PermissionRequest) {
  if (field === "commands") return Array.isArray(value) && value.length === 1 && value[0] === command;
  if (typeof value !== "string") return false;
  if (/^(command|cmd)$/.test(field)) return value === command;
  if (/^(cwd|workdir)$/.test(field)) return value === cwd;
  if (/^(description|plan)$/.test(field)) return value === detail || value === title;
  if (diff === undefined) return false;
  if (/^(file_?(path|name)|path)$/i.test(field)) return paths?.length === 1 && value === paths[0];
  if (/^(content|file_text)$/.test(field))
    return `${diff}\n`.includes(`\n+${value.replace(/\n$/, "").replaceAll("\n", "\n+")}\n`);
  return field === "diff" && value === diff;
}
