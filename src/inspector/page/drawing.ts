import type { Step } from "../../../actors/observe/api.js";
import type { ChartState } from "../../../actors/observe/chart.js";

/** An SVG element as data, so that the page never parses markup. */
export type Shape = [tag: string, attributes: Record<string, string | number>, ...children: (Shape | string)[]];

export interface Box {
  x: number;
  y: number;
  width: number;
  height: number;
}

export interface Drawing {
  /** By state id. */
  boxes: Record<string, Box>;
  width: number;
  height: number;
  shape: Shape;
}

export interface Chart extends Drawing {
  root: ChartState;
}

/** Steps that the real charts took, each with a sentence. */
export interface Story {
  title: string;
  beats: (Omit<Step, "id" | "at" | "path"> & { sentence: string })[];
}
