import { z } from "zod";

/** From the narrowest to the widest. */
export const ACCESS_LEVELS = ["read-only", "ask", "edit", "full"] as const;
export const Access = z.enum(ACCESS_LEVELS);
export type Access = z.output<typeof Access>;
