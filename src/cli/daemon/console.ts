import { stateDirectory } from "../../../actors/state-directories.js";
import { inertLine, localTime, note, shellWord } from "../output.js";

/** Shows pino's lines to a person. */
export const readableLog = {
  write(line: string) {
    const { time, level, msg, ...fields } = JSON.parse(line);
    const details = Object.entries(fields).map(([key, value]) => ` ${key}=${JSON.stringify(value)}`);
    note(inertLine(`${localTime(Date.parse(time)).slice(11)} ${level.padEnd(5)} ${msg}${details.join("")}`));
  },
};

export function welcome(): string {
  const { HOLDFAST_HOME, npm_command } = process.env;
  const lines = [
    // Under `npm start` the command is not installed, and `npx` would build the checkout again for each call.
    npm_command && `alias holdfast=${shellWord(`node ${shellWord(process.argv[1] ?? "")}`)}`,
    HOLDFAST_HOME && `export HOLDFAST_HOME=${shellWord(stateDirectory())}`,
    "holdfast send demo hello",
    "holdfast send demo help",
    "holdfast status demo",
  ];
  return `
Holdfast is ready, with the demo agent, which needs no account. In another terminal, try:

  ${lines.filter(Boolean).join("\n  ")}

\`holdfast send NAME --agent claude TEXT\` uses a real agent, and \`holdfast init\` sets a default one.
`;
}
