/** Where a moment from before a jump of wall time now lies, so that the jump counts as no time. */
export function shifted(moment: number, gap: number, now: number): number {
  const wasBefore = gap > 0 ? moment + gap <= now : moment > now;
  return wasBefore ? moment + gap : moment;
}
