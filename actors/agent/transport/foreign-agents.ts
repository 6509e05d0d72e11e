import { MARKER, type ProcessRow, readLineage } from "./process-table.js";

/**
 * Whether a process with this lineage runs under an agent of another host, such as `holdfast run`. An agent that has
 * started this host does not count, since the host is then its own, as in a project's tests.
 */
export async function isUnderForeignAgent(lineage: ProcessRow[], owner: string): Promise<boolean> {
  const ownPrefix = `${encodeURIComponent(owner)}/`;
  const foreign = lineage.flatMap((row) => row.marker() || []).filter((marker) => !marker.startsWith(ownPrefix));
  if (foreign.length === 0) return false;
  const starters = [process.env[MARKER], ...(await readLineage(process.ppid)).map((row) => row.marker())];
  return foreign.some((marker) => !starters.includes(marker));
}
