export type { ChatTarget, Delivery, PlatformStatus, Platforms } from "../actors/chat/api.js";
export { fileBlock } from "../actors/files/file-block.js";
export type * from "../actors/observe/api.js";
export type { Logger } from "../actors/observe/log.js";
export type * from "../actors/schedule/api.js";
export type * from "../actors/session/api.js";
export type { SessionOptionsInput as SessionOptions } from "../actors/session/sessions.js";
export type * from "../actors/workflow/api.js";
export type { Access } from "../machines/agent/access.js";
export type { AgentAnswer } from "../machines/agent/answer.js";
export type {
  ContentBlock,
  Output,
  PermissionOption,
  PermissionRequest,
  Prompt,
  Usage,
} from "../machines/agent/content.js";
export type { Field, Form, Values } from "../machines/agent/form.js";
export type { HistoryEntry, InProcessRun, InProcessTurn } from "../machines/agent/in-process.js";
export { AgentError } from "../machines/agent/port.js";
export * from "../machines/chat/port.js";
export type { Moved, MoveOptions, NodeStatus } from "../machines/cluster/options.js";
export { type ErrorCode, HoldfastError } from "../machines/errors.js";
export type { Answerer } from "../machines/session/answerer.js";
export type { Choices } from "../machines/session/choices.js";
export type { FollowedEvent, KeptFile, Question, SessionEvent } from "../machines/session/events.js";
export type { FailureReason, Outcome } from "../machines/session/outcome.js";
export type { FormQuestion, OpenQuestion } from "../machines/session/question-events.js";
export type { Origin, SendMode } from "../machines/session/records.js";
export type { Need, SessionState, SessionStatus, SessionSummary, Wait } from "../machines/session/status.js";
export type { ChangedFile, Diff, DiffOptions, Merge, MergeOptions } from "../machines/workspace/changes.js";
export type { WorktreeView } from "../machines/workspace/worktree.js";
export * from "./actor-logic.js";
export type * from "./api.js";
export type { SystemOptions } from "./config/options.js";
export type { InspectOptions, InspectorAddress } from "./inspector/options.js";
export { createSystem } from "./system.js";
