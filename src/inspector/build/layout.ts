import type { ELK, ElkExtendedEdge, ElkNode, LayoutOptions } from "elkjs";
import bundled from "elkjs/lib/elk.bundled.js";
import { type ChartState, type ChartTransition, statesOf } from "../../../actors/observe/chart.js";
import { type Block, type Head, headOf, labelOf, type Point, type Size, staysIn } from "./boxes.js";

export interface PlacedState extends Point, Size {
  state: ChartState;
  head: Head;
  isInitial: boolean;
  isRegion: boolean;
}

export interface PlacedEdge {
  points: Point[];
  label: Block & Point;
}

export interface Layout extends Size {
  /** Parents come before their children. */
  states: PlacedState[];
  edges: PlacedEdge[];
}

const PADDING = 22;
const MOST_CHOICES = 64;
/** The shape of the pane that a chart is usually seen in. */
const PANE = { width: 840, height: 660 };

const COMMON: LayoutOptions = {
  "elk.algorithm": "layered",
  "elk.edgeRouting": "ORTHOGONAL",
  "elk.spacing.nodeNode": "26",
  "elk.spacing.edgeNode": "14",
  "elk.spacing.edgeEdge": "10",
  "elk.spacing.edgeLabel": "2",
  "elk.layered.spacing.nodeNodeBetweenLayers": "16",
  "elk.layered.spacing.edgeNodeBetweenLayers": "14",
  "elk.layered.spacing.edgeEdgeBetweenLayers": "9",
  "elk.layered.nodePlacement.strategy": "NETWORK_SIMPLEX",
  "elk.layered.edgeLabels.centerLabelPlacementStrategy": "TAIL_LAYER",
  "elk.layered.cycleBreaking.strategy": "DEPTH_FIRST",
};

let elk: ELK | undefined;

/** Tries both directions, and keeps the better. */
export async function layOut(chart: ChartState): Promise<Layout> {
  const [best] = (await candidates(chart, false)).sort((a, b) => meritOf(b) - meritOf(a));
  return best as Layout;
}

/** A chart that is too large to read whole is read downwards like a page, so there the narrowest is best. */
function meritOf({ width, height }: Size) {
  const scale = Math.min(PANE.width / width, PANE.height / height);
  return scale > 0.6 ? scale : 1 / width;
}

async function candidates(state: ChartState, isRegion: boolean): Promise<Layout[]> {
  if (state.type !== "parallel" || !hasSeparateRegions(state)) {
    return [await layered(state, "DOWN", isRegion), await layered(state, "RIGHT", isRegion)];
  }
  let choices: Layout[][] = [[]];
  for (const region of state.states) {
    const options = await candidates(region, true);
    choices = choices.flatMap((chosen) => options.map((option) => [...chosen, option]));
    // Each region would double them. The first and the last keep one direction throughout.
    if (choices.length > MOST_CHOICES) choices = [choices[0] as Layout[], choices.at(-1) as Layout[]];
  }
  return choices.flatMap((regions) => [join(state, regions, "x"), join(state, regions, "y")]);
}

const hasSeparateRegions = (state: ChartState) =>
  state.transitions.every(staysIn) &&
  state.states.every((region) => {
    const own = statesOf(region);
    return own.every(({ transitions }) =>
      transitions.every((t) => t.targets.every((id) => own.some((s) => s.id === id))),
    );
  });

/** Puts regions side by side, or one above the other, inside their parallel state. */
function join(state: ChartState, regions: Layout[], along: "x" | "y"): Layout {
  const head = headOf(state);
  const [length, breadth] = along === "x" ? (["width", "height"] as const) : (["height", "width"] as const);
  const widest = Math.max(...regions.map((region) => region[breadth]));
  const corner = { x: PADDING / 2, y: head.height + 4 };
  const joined: Layout = { width: 0, height: 0, states: [], edges: [] };
  for (const { states, edges, ...size } of regions) {
    const move = <Thing extends Point>(thing: Thing) => ({ ...thing, x: thing.x + corner.x, y: thing.y + corner.y });
    joined.states.push(...states.map((placed, index) => move(index === 0 ? { ...placed, [breadth]: widest } : placed)));
    joined.edges.push(...edges.map(({ points, label }) => ({ points: points.map(move), label: move(label) })));
    corner[along] += size[length] + PADDING / 2;
  }
  joined[length] = corner[along];
  joined[breadth] = corner[along === "x" ? "y" : "x"] + widest + PADDING / 2;
  const { width, height } = joined;
  joined.states.unshift({ state, head, x: 0, y: 0, width, height, isInitial: false, isRegion: false });
  return joined;
}

/** An arrow from above can run through a state's head. Such a head is moved to the side, and the rest laid out anew. */
async function layered(top: ChartState, direction: string, isRegion: boolean): Promise<Layout> {
  const aside = new Set<ChartState>();
  for (;;) {
    const layout = await attempt(top, direction, isRegion, aside);
    const crossed = layout.states.filter(
      ({ state, head, x, y }) =>
        state.states.length > 0 &&
        !aside.has(state) &&
        isCrossed({ x: x + 4, y: y + 4, width: head.width - 8, height: head.height - 10 }, layout.edges),
    );
    if (crossed.length === 0) return layout;
    for (const { state } of crossed) aside.add(state);
  }
}

export const isCrossed = ({ x, y, width, height }: Point & Size, edges: PlacedEdge[]) =>
  edges.some(({ points }) =>
    points.some((to, index) => {
      const from = points[index - 1] ?? to;
      const overlaps = (a: number, b: number, start: number, size: number) =>
        Math.max(a, b) > start && Math.min(a, b) < start + size;
      return overlaps(from.x, to.x, x, width) && overlaps(from.y, to.y, y, height);
    }),
  );

async function attempt(top: ChartState, direction: string, isRegion: boolean, aside: Set<ChartState>): Promise<Layout> {
  const states = statesOf(top);
  const arrows = states.flatMap(arrowsFrom);
  const edges = arrows.map(({ source, target, label: { width, height } }, index): ElkExtendedEdge => {
    const label = { text: "label", width, height, layoutOptions: { "elk.edgeLabels.inline": "true" } };
    return { id: `edge${index}`, sources: [source], targets: [target], labels: [label] };
  });
  const layoutOptions = {
    ...COMMON,
    "elk.direction": direction,
    "elk.hierarchyHandling": "INCLUDE_CHILDREN",
    "elk.json.edgeCoords": "ROOT",
    "elk.json.shapeCoords": "ROOT",
    "elk.padding": "[top=0,left=0,bottom=0,right=0]",
  };
  elk ??= new (bundled as unknown as new () => ELK)();
  const graph: ElkNode = await elk.layout({ id: "", layoutOptions, children: [nodeOf(top, direction, aside)], edges });

  const nodes = new Map(flatten(graph).map((node) => [node.id, node]));
  const initials = new Set(states.map(({ states, initial }) => states.find(({ key }) => key === initial)));
  const regions = new Set(states.flatMap((state) => (state.type === "parallel" ? state.states : [])));
  return {
    width: graph.width ?? 0,
    height: graph.height ?? 0,
    states: states.map((state) => {
      const { x = 0, y = 0, width = 0, height = 0 } = nodes.get(state.id) ?? {};
      const kind = { isInitial: initials.has(state), isRegion: state === top ? isRegion : regions.has(state) };
      return { state, head: headOf(state, aside.has(state)), x, y, width, height, ...kind };
    }),
    edges: arrows.map(({ label }, index) => {
      const { sections = [], labels: [{ x = 0, y = 0 } = {}] = [] } = graph.edges?.[index] ?? {};
      const points = sections.flatMap(({ startPoint, bendPoints = [], endPoint }) => [
        startPoint,
        ...bendPoints,
        endPoint,
      ]);
      return { points, label: { ...label, x, y } };
    }),
  };
}

const flatten = (node: ElkNode): ElkNode[] => [node, ...(node.children ?? []).flatMap(flatten)];

function arrowsFrom(state: ChartState) {
  const byTarget = new Map<string, ChartTransition[]>();
  for (const transition of state.transitions.filter((transition) => !staysIn(transition))) {
    for (const target of transition.targets) byTarget.set(target, [...(byTarget.get(target) ?? []), transition]);
  }
  return [...byTarget].map(([target, all]) => ({ source: state.id, target, label: labelOf(all, state) }));
}

function nodeOf(state: ChartState, direction: string, aside: Set<ChartState>): ElkNode {
  const { width, height } = headOf(state, aside.has(state));
  if (state.states.length === 0) return { id: state.id, width, height };
  // With nested states, ELK reads the least size before it turns the graph.
  const least = direction === "DOWN" ? [height, width] : [width, height];
  const [top, left] = aside.has(state) ? [PADDING, width + 4] : [height + 10, PADDING];
  const layoutOptions = {
    ...COMMON,
    "elk.padding": `[top=${top},left=${left},bottom=${PADDING - 6},right=${PADDING}]`,
    "elk.nodeSize.constraints": "MINIMUM_SIZE",
    "elk.nodeSize.minimum": `(${least.join(",")})`,
  };
  const initialFirst = state.states.toSorted(
    (a, b) => Number(b.key === state.initial) - Number(a.key === state.initial),
  );
  return { id: state.id, layoutOptions, children: initialFirst.map((child) => nodeOf(child, direction, aside)) };
}
