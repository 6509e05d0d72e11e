import { HoldfastError } from "../../machines/errors.js";
import { CHAT_COLUMNS, CHAT_TABLES } from "./chat.js";
import { CONDUCTOR_TABLES } from "./chat-conductors.js";
import { CLUSTER_TABLES } from "./cluster.js";
import { type Driver, write } from "./driver.js";
import { LAST_TURN_COLUMNS } from "./last-turn.js";
import { MEMBER_TABLES } from "./members.js";
import { NOTICE_TABLES } from "./notices.js";
import { OFFER_TABLES } from "./offers.js";
import { SCHEDULE_TABLES } from "./schedules.js";
import { SESSION_TABLES } from "./sessions.js";
import { TASK_TABLES } from "./tasks.js";
import { TURN_TABLES } from "./turns.js";
import { WORKFLOW_TABLES } from "./workflows.js";
import { WORKTREE_TABLES } from "./worktrees.js";

/** Entry N turns format N into format N + 1. A released entry never changes. */
export const MIGRATIONS: readonly (readonly string[])[] = [
  [
    "CREATE TABLE store (format BIGINT NOT NULL, epoch BIGINT NOT NULL)",
    "INSERT INTO store VALUES (0, 0)",
    ...SESSION_TABLES,
    ...TURN_TABLES,
    ...CHAT_TABLES,
    ...SCHEDULE_TABLES,
    ...CLUSTER_TABLES,
  ],
  [
    ...OFFER_TABLES,
    ...CHAT_COLUMNS,
    ...LAST_TURN_COLUMNS,
    ...WORKTREE_TABLES,
    ...MEMBER_TABLES,
    ...TASK_TABLES,
    ...CONDUCTOR_TABLES,
    ...NOTICE_TABLES,
    ...WORKFLOW_TABLES,
  ],
];

export const tablesOf = () => MIGRATIONS.flat().flatMap((sql) => /^CREATE TABLE (\w+)/.exec(sql)?.[1] ?? []);

export function assertReadable(format: number, newest = MIGRATIONS.length): void {
  if (format <= newest) return;
  throw new HoldfastError(
    "store_too_new",
    `The store has format ${format}, and this release reads up to ${newest}. Upgrade Holdfast.`,
  );
}

/** Brings the store to the newest format in one transaction, after a backup. A newer store is left untouched. */
export async function migrate(driver: Driver, migrations = MIGRATIONS): Promise<void> {
  const [row] = (await driver.hasTable("store")) ? await driver.rows(write("SELECT format FROM store")) : [];
  const format = Number(row?.format ?? 0);
  if (format === migrations.length) return;
  assertReadable(format, migrations.length);
  if (format > 0) await driver.backUp(`format-${format}`);
  const steps = migrations.slice(format).flat();
  await driver.transact([...steps.map((sql) => write(sql)), write("UPDATE store SET format = ?", migrations.length)]);
}
