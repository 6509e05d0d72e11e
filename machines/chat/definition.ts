import type { z } from "zod";
import type { Secret } from "../values.js";
import type { PlatformAdapter } from "./port.js";

/** A built-in platform. Its module is always loaded, so it imports its libraries only inside `create`. */
export interface PlatformDefinition<Type extends string = string, Shape extends z.ZodRawShape = z.ZodRawShape> {
  type: Type;
  /** Its own options, beside those that every platform has. */
  options: Shape;
  setup: Setup;
  /** Makes no request. `reveal` resolves a secret and has it masked from then on. */
  create(
    options: z.output<z.ZodObject<Shape>>,
    reveal: (secret: Secret, field: string) => string,
  ): Promise<PlatformAdapter>;
}

/** What `holdfast init` says and asks. */
export interface Setup {
  title: string;
  /** What to do on the platform first. */
  steps: string[];
  /** With `env`, the option is a secret that is read from this variable. */
  fields: { option: string; label: string; env?: string }[];
  /** How a person finds their own id for `allow`. */
  senderHint: string;
  /** How they find the id of a chat for `[notify]`. Without it, their private chat has their own id. */
  chatHint?: string;
}

export const definePlatform = <const Type extends string, Shape extends z.ZodRawShape>(
  definition: PlatformDefinition<Type, Shape>,
) => definition;
