import { hash } from "node:crypto";

/** Stands in for a value that may hold secrets, where it only has to be compared. */
export const digest = (value: unknown): string => hash("sha256", JSON.stringify(value));
