import type { Access } from "../access.js";

/** Everything that is particular to one agent. The code that reads it knows no agent by name. */
export interface Preset {
  command?: string;
  args?: string[];
  /** A module of this package that the host's own Node runs, in place of a command. */
  script?: string;
  /** The command that installs the agent. */
  install?: string;
  /** The oldest major version of Node that the agent runs on. */
  node?: number;
  /** What a person does to log in, as the end of "To log in, …". */
  login?: string;
  /** The agent's own command for continuing the conversation `{id}`. */
  resume?: string;
  /** The host's variables that the agent inherits. A trailing `*` matches any ending. */
  inherits?: string[];
  /** Variables that the agent gets unless the user sets them. */
  env?: Record<string, string>;
  /** The agent uses a key in one of `keys` only if `env` tells it to. A login of its own goes first. */
  keyLogin?: { keys: string[]; env: Record<string, string> };
  /** Variables without which the agent would act unasked. They are set for every access but `full`. */
  guardEnv?: Record<string, string>;
  /** Values of the agent's session options, which are set for every access but `full`. */
  guardOptions?: Record<string, string>;
  /** The agent ignores the MCP servers of a session that have a command, but takes them as JSON after this flag. */
  localMcpFlag?: string;
  /** The agent's own folder, `{home}` in the paths below: the first of these whose `$VARIABLE` is set. */
  home?: string[];
  /** What the agent writes of its own, which a sandbox lets it. Of paths with `|` between them, as for `home`. */
  state?: string[];
  eventLog?: string;
  /** For an agent without `session/list`: it keeps a folder per project in `projects`. */
  conversationFiles?: { projects: string; directoryFile: string; folder: string; id: RegExp; reply: RegExp };
  /** The agent's tools read nothing outside the session's directory but its folder in `conversationFiles`. */
  readsOnlyOwnFolders?: boolean;
  /** The agent reads the file that `@path` names without asking, even where an attached text has that. */
  attachesMentions?: boolean;

  /** The modes to try for each access, best first. A mode is named by its id, or by the part after `#`. */
  modes?: Record<Access, string[]>;
  /** The least access under which each mode may stay on. A mode that is not listed needs `full`. */
  modeNeeds?: Record<string, Access>;
  /** The agent's own commands that turn off its questions. They need `full`. */
  wideCommands?: string[];
  /** Models that the agent takes although it does not list them. */
  unlistedModels?: RegExp;
  /** Where the agent records which directories it trusts, and what it leaves unread in any other. */
  folderTrust?: {
    variable: string;
    settings: string;
    rules: string;
    rulesVariable: string;
    instructions: string;
    folder: string;
    /** What a person does to trust a directory. */
    fix: string;
  };
  /** A new mode takes effect only with the next turn. */
  fixesModeForTurn?: boolean;

  /** A load that fails like this means that the conversation is gone for good. */
  forgotten?: RegExp;
  /** The agent's errors do not tell a lost conversation from a passing failure, but its listing does. */
  confirmsLossByListing?: boolean;
  /** A conversation goes on working where it began, whatever directory it is loaded in. */
  keepsDirectory?: boolean;
  /** The agent can resume conversations that it does not list. */
  listsOnlySome?: boolean;
  /** A turn whose last chunk of text matches has failed, although the agent ends it normally. */
  failureText?: RegExp;
  /** The last event in the agent's log after such a turn. Without that, the text was the model's own. */
  failureEvent?: string;
  /** A turn with an update whose `_meta` matches has failed. The text after it is the error. */
  failureMeta?: RegExp;
  /** A notice that says that a hook refused the prompt. */
  blockedNotice?: RegExp;
  /** Sent as `_meta` when a conversation is opened, with the session's id for `{session}`. */
  conversationMeta?: Record<string, unknown>;
  /** Added to `_meta` of the client's capabilities. */
  clientMeta?: Record<string, unknown>;
  /** A notification outside ACP comes directly before a chunk of text, and stands in for the chunk's `_meta`. */
  announcesText?: boolean;
  /** A chunk whose `_meta` matches is a warning of the agent's program. */
  warningMeta?: RegExp;
  /** This field of a notification's `message` has, by model, the `costUSD` since the previous such notification. */
  spendingField?: string;
  /** A notification outside ACP whose parameters match says that a hook ended the turn. */
  blockedExtension?: RegExp;
  /** A chunk of text that is no part of the reply if the turn then fails with the same words. */
  errorText?: RegExp;
  /** A chunk of text that is the agent's remark, and no part of the reply. */
  asideText?: RegExp;
  /** Likewise, but one that a person should see. */
  noticeText?: RegExp;
  /** An update whose `_meta` matches comes from a sub-agent. The first group, if any, is the call that runs it. */
  subAgentMeta?: RegExp;
  /** A call with this argument runs a sub-agent, whose text is not marked as such. */
  subAgentArgument?: string;
  /** A call can arrive before the last chunks of the message that makes it. Only their `messageId` tells. */
  callsOvertakeText?: boolean;
  /** A chunk whose `_meta` matches begins a message again, after the model's stream broke off. */
  retryMeta?: RegExp;
  /** A `noticeText` that says the same of the message before it. */
  retryNotice?: RegExp;
  /** A chunk of text that announces a mode, which is the first group. */
  modeText?: RegExp;
  /** The title of an `execute` call is its exact command line. */
  commandInTitle?: boolean;
  /** The title of a request to leave plan mode, for an agent that gives it no such kind. The first group is the plan's file. */
  planTitle?: RegExp;
  /** Opens the text of an `execute` call. The first group is the command's own directory, if it has one. */
  directoryText?: RegExp;
  /** The agent's requests of these kinds lack arguments. Those come when the call is reported as in progress, maybe later. */
  asksEarly?: string[];
  /** A request with this argument asks only whether its call may go outside the directory, and lacks the call's kind. */
  outsideArgument?: string;
  /** The agent reports the tokens of the whole connection, not of the turn. */
  cumulativeUsage?: boolean;
  reportsNoCost?: boolean;
  /** The extension notifications which say that the model is asked anew, and that a request is tried again. */
  modelRequests?: { fresh: RegExp; retried: RegExp };
  /** A conversation's total cost is known to survive a load. */
  keepsCost?: boolean;
  speaksLate?: boolean;
  /** The agent's commands leave its process group, so what stays inside is its own servers and not background work. */
  detachesCommands?: boolean;

  /** Finds the name of a tool of the server `holdfast` in a permission request's `_meta`, or else in its title. */
  ownToolMeta?: RegExp;
  ownToolTitle?: RegExp;

  /** One process can hold many sessions, and they can move between processes. */
  shared?: boolean;
  /**
   * The agent runs each conversation in a process of its own, which `conversationMeta` marks with the session's id.
   * So a process takes `turns` at once. An error that matches `lost` says that the conversation's process has ended.
   */
  processPerConversation?: { turns: number; lost: RegExp };
  /** Variables that make the agent let go of a closed conversation. If the user sets one, processes are not shared by default. */
  sharingEnv?: Record<string, string>;
  /** Variables that show a delegating session's tools without a search. They replace those of `sharingEnv`. */
  delegateEnv?: Record<string, string>;
  /** Files, in a session's directory or above, that change the whole process. Only sessions with the same ones share. */
  processWideFiles?: string[];
  /** One session's MCP servers serve others too. Only sessions with the same ones share. */
  processWideMcp?: boolean;
}
