import type { Outgoing } from "../chat/port.js";
import { clip } from "../chat/split.js";

type Button = NonNullable<Outgoing["buttons"]>[number];

export interface ButtonLimits {
  rows: number;
  perRow: number;
  label: number;
  /** How many characters of labels a row shows before it cuts them. */
  rowWidth?: number;
}

/** Rows within a platform's limits. Among several primary buttons none is highlighted, since none is recommended. */
export function layOut(
  buttons: Button[],
  { rows: most, perRow, label, rowWidth = Number.POSITIVE_INFINITY }: ButtonLimits,
) {
  const isChoice = buttons.filter(({ style }) => style === "primary").length > 1;
  const shown = buttons.map((button) => ({
    label: clip(button.label.replace(/\s+/g, " ").trim(), label) || "…",
    data: button.data,
    style: isChoice && button.style === "primary" ? undefined : button.style,
  }));
  const widest = Math.max(...shown.map((button) => button.label.length));
  const length = Math.max(1, Math.min(perRow, Math.floor(rowWidth / widest)), Math.ceil(shown.length / most));
  return Array.from({ length: Math.ceil(shown.length / length) }, (_, row) =>
    shown.slice(row * length, (row + 1) * length),
  );
}
