/** Who gives a command. It is plain data, so that it can be stored and carried to another node. */
export type Caller =
  | { kind: "library" }
  | { kind: "http" }
  | { kind: "chat"; platform: string; sender?: string | undefined }
  | { kind: "schedule"; schedule: string };
