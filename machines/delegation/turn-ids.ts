/** How the ids of a task's turn and of a report's begin. */
export const TASK_TURN = "task:";
export const REPORT_TURN = "results:";

/** Whether a turn brings a session its children's results, and so carries on what an earlier prompt began. */
export const isReport = (turn: string | undefined): boolean => turn?.startsWith(REPORT_TURN) ?? false;
