import { useAction } from "./action.js";

interface Props {
  label: string;
  text: string;
  change(text: string): void;
  /** Asks anew, since the results on screen may be those of an earlier text. */
  find(text: string): Promise<Match[]>;
  onFocus?(): void;
}

interface Match {
  name: string;
  open(): void;
}

/** A view's search. Enter opens the match with exactly that name, or else the first. */
export function Search({ label, text, change, find, onFocus }: Props) {
  const { run } = useAction();
  async function openMatch(typed: string) {
    const wanted = typed.trim().normalize().toLowerCase();
    const matches = (await find(typed)).filter(({ name }) => name.toLowerCase().includes(wanted));
    (matches.find(({ name }) => name.toLowerCase() === wanted) ?? matches[0])?.open();
  }
  return (
    <input
      type="search"
      id="search"
      placeholder="Search  /"
      aria-label={label}
      maxLength={200}
      value={text}
      onFocus={onFocus}
      onInput={({ currentTarget }) => change(currentTarget.value)}
      onKeyDown={({ key, isComposing, currentTarget: { value } }) =>
        key === "Enter" && !isComposing && run(() => openMatch(value))
      }
    />
  );
}
