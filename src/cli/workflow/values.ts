import { messageOf } from "../../../machines/errors.js";
import { LARGEST_BODY } from "../../server/limits.js";
import { CliError } from "../failure.js";
import { readInput } from "../send/input.js";

const invalid = (message: string) => new CliError("invalid_argument", message);

function parseJson(flag: string, text: string): unknown {
  // The daemon would hang up on the rest, and its refusal could be lost with it.
  if (Buffer.byteLength(text) > LARGEST_BODY - 10_000)
    throw new CliError(
      "too_large",
      `${flag} is larger than ${LARGEST_BODY / 1e6} MB. Give the path of a file instead.`,
    );
  try {
    return JSON.parse(text);
  } catch (error) {
    throw invalid(`${flag} is not JSON: ${messageOf(error)}`);
  }
}

const read = async (flag: string, json: string | undefined) =>
  json === undefined ? {} : parseJson(flag, json === "-" ? await readInput() : json);

/** The object that a flag gives as JSON, with a text for each `field=value`. */
export async function objectFrom(flag: string, json: string | undefined, fields: string[]): Promise<object> {
  const given = await read(flag, json);
  if (typeof given !== "object" || given === null || Array.isArray(given))
    throw invalid(`${flag} has to be an object.`);
  const entries = fields.map((word) => {
    const [, field, value] = /^([^=]+)=(.*)$/s.exec(word) ?? [];
    if (field === undefined) throw invalid(`Expected FIELD=VALUE, such as task="Fix the build", and got: ${word}`);
    return [field, value];
  });
  return { ...given, ...Object.fromEntries(entries) };
}

/** Without fields, the JSON may be any value. */
export const valueFrom = (flag: string, json: string | undefined, fields: string[]): Promise<unknown> =>
  fields.length > 0 ? objectFrom(flag, json, fields) : read(flag, json);
