import type { PermissionOption } from "../agent/content.js";
import { HoldfastError } from "../errors.js";

const PLAIN_LABEL = /^(yes|allow|approve|no|deny|reject)([ ,_]+(once|proceed))?$/i;

/** A kind that ACP does not have yet is taken to allow, and to last. */
export const allows = ({ kind }: PermissionOption): boolean => !kind.startsWith("reject");

/** The agent keeps such an answer, where no later change of access reaches it. */
export const lasts = ({ kind }: PermissionOption): boolean => !kind.endsWith("_once");

/** The options that a bare yes or no can mean: those that hold once, or else those that last. */
function candidates(options: PermissionOption[], allowing: boolean): PermissionOption[] {
  const side = options.filter((option) => allows(option) === allowing);
  return side.every(lasts) ? side : side.filter((option) => !lasts(option));
}

/** Whether Holdfast can allow the request by itself, without choosing for a person. */
export function hasPlainYes(options: PermissionOption[] | undefined): boolean {
  if (!options) return true;
  const [only, another] = candidates(options, true);
  return only !== undefined && !another && !lasts(only);
}

/** The option for an answer that no person gave. */
export const plainOption = (options: PermissionOption[] | undefined, allowing: boolean): string | undefined =>
  options?.find((option) => allows(option) === allowing && !lasts(option))?.id;

/** Without the options that allow for good, unless nothing else allows. */
export function withoutLasting(options: PermissionOption[]): PermissionOption[] {
  const kept = candidates(options, true);
  return options.filter((option) => !allows(option) || kept.includes(option));
}

/** The option that a person's answer means. A refusal needs none, so that no question is hard to refuse. */
export function chosenOption(options: PermissionOption[] | undefined, allowing: boolean, id: string | undefined) {
  const side = options?.filter((option) => allows(option) === allowing) ?? [];
  const [meant, another] = id === undefined ? candidates(side, allowing) : side.filter((option) => option.id === id);
  if (meant && !(allowing && another)) return meant;
  if (id === undefined && (!allowing || !options)) return undefined;
  const verb = allowing ? "allow" : "refuse";
  const listed = side.map(({ id, label }) => `${id} (${label})`).join(", ");
  const problem = id === undefined ? "Several options allow this." : `No option ${id} is there to ${verb} this.`;
  const message = listed ? `${problem} Choose an option: ${listed}.` : `The agent offers no option to ${verb} this.`;
  throw new HoldfastError("invalid_argument", message);
}

/** Whether "allowed" or "denied" says all that the option does. */
export const isPlainOption = (option: PermissionOption, options: PermissionOption[]): boolean =>
  !lasts(option) && PLAIN_LABEL.test(option.label) && candidates(options, allows(option)).length === 1;

/** One way to answer a permission question, as every screen offers it. */
export interface PermissionChoice {
  label: string;
  type: "approve" | "deny";
  option?: string;
  remember?: true;
}

export function choicesOf(question: { options?: PermissionOption[] | undefined; canRemember?: boolean | undefined }) {
  const { options, canRemember } = question;
  const side = (allowing: boolean): PermissionChoice[] => {
    const [type, word] = allowing ? (["approve", "Allow"] as const) : (["deny", "Deny"] as const);
    const own = options?.filter((option) => allows(option) === allowing) ?? [];
    const once = own.filter((option) => !lasts(option));
    const isPlain = once.some((option) => isPlainOption(option, own));
    // Any question can be refused, whatever the agent offers.
    const needsOwn = isPlain || (own.length === 0 && (!allowing || !options));
    return [
      ...(needsOwn ? [{ type, label: word }] : once.map(({ id, label }) => ({ type, label, option: id }))),
      ...(allowing && canRemember ? [{ type, label: "Allow for this session", remember: true as const }] : []),
      ...own.filter(lasts).map(({ id, label }) => ({ type, label: `The agent keeps: ${label}`, option: id })),
    ];
  };
  return [...side(true), ...side(false)];
}
