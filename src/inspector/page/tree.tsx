import { useEffect, useState } from "preact/hooks";
import type { Tree, TreeRow } from "../../../actors/observe/api.js";
import { get, onNode } from "./client.js";
import { type Loaded, linkTo, useLoad } from "./hooks.js";
import { countdown, Empty, Icon, moveIn, Name, reveal } from "./parts.js";
import { Search } from "./search.js";

const PAGE = 50;
const LONGEST = 1000;

export interface TreeQuery {
  search: string;
  attention: boolean;
  limit: number;
  open: string[];
}

function routeOf({ open, ...rest }: TreeQuery) {
  const pairs = [...Object.entries(rest), ...["", ...open].map((path) => ["open", path])];
  return onNode(`/v1/tree?${new URLSearchParams(pairs.map((pair) => pair.map(String)))}`);
}

export function useTree(every: number): Loaded<Tree> & { query: TreeQuery; change(change: Partial<TreeQuery>): void } {
  const [query, setQuery] = useState({
    search: "",
    attention: false,
    limit: PAGE,
    open: ["root", "root/store", "root/sessions", "root/chat"],
  });
  const loaded = useLoad<Tree>(routeOf(query), every);
  return { ...loaded, query, change: (change) => setQuery((before) => ({ ...before, ...change })) };
}

export function TreeView({ tree, selected }: { tree: ReturnType<typeof useTree>; selected: string | undefined }) {
  const { data, query, change } = tree;
  const rows = data?.rows ?? [];
  const index = rows.findIndex(({ path }) => path === selected);
  const [isFolded, setFolded] = useState(true);
  const select = (row: TreeRow | undefined) => row && location.assign(linkTo("actors", row.path));
  const setOpen = ({ path }: TreeRow, isOpen: boolean) =>
    change({ open: [...query.open.filter((other) => other !== path), ...(isOpen ? [path] : [])] });

  useEffect(() => {
    const parts = selected?.split("/") ?? [];
    const above = parts.slice(1).map((_, length) => parts.slice(0, length + 1).join("/"));
    if (above.some((path) => !query.open.includes(path))) change({ open: [...new Set([...query.open, ...above])] });
  }, [selected]);

  const onKeyDown = (event: KeyboardEvent) => {
    const row = rows[index];
    select(moveIn(rows, index, event));
    if (event.key === "Enter") setFolded(true);
    if (event.key === "ArrowRight" && row) row.open ? select(rows[index + 1]) : setOpen(row, true);
    if (event.key !== "ArrowLeft" || !row) return;
    if (row.open) setOpen(row, false);
    else select(rows.slice(0, index).findLast(({ depth }) => depth < row.depth));
  };
  const find = async (search: string) =>
    (await get<Tree>(routeOf({ ...query, search }))).rows.map((row) => ({
      name: row.label,
      open: () => [select(row), setFolded(true)],
    }));
  const hidden = rows.reduce((sum, { more = 0 }) => sum + more, 0);

  return (
    <nav class={`tree ${isFolded ? "folded" : ""}`} aria-label="Supervision tree">
      <div class="filters">
        <Search
          label="Search actors"
          text={query.search}
          change={(search) => change({ search, limit: PAGE })}
          find={find}
          onFocus={() => setFolded(false)}
        />
        <button
          type="button"
          aria-pressed={query.attention}
          title="Show only what needs attention"
          onClick={() => [change({ attention: !query.attention }), setFolded(false)]}
        >
          Attention <span class={`count ${data?.attention ? "attention" : ""}`}>{data?.attention ?? 0}</span>
        </button>
        <button type="button" class="unfold" aria-expanded={!isFolded} onClick={() => setFolded(!isFolded)}>
          Tree <Icon name="chevron" />
        </button>
      </div>
      <div class="scroll">
        <div
          role="tree"
          aria-label="Actors"
          tabIndex={0}
          aria-activedescendant={index < 0 ? undefined : `row-${index}`}
          onKeyDown={onKeyDown}
        >
          {rows.map((row, at) => (
            // biome-ignore lint/a11y/useKeyWithClickEvents: the tree takes the keys
            // biome-ignore lint/a11y/useFocusableInteractive: the tree holds the focus
            <div
              key={row.path}
              id={`row-${at}`}
              class={`row ${row.condition}`}
              role="treeitem"
              aria-level={row.depth + 1}
              aria-expanded={row.open}
              aria-selected={at === index}
              ref={at === index ? reveal : undefined}
              style={{ "--depth": row.depth }}
              onClick={({ target }) =>
                (target as Element).closest(".twisty") ? setOpen(row, !row.open) : [select(row), setFolded(true)]
              }
            >
              <Row row={row} now={data?.now ?? 0} />
            </div>
          ))}
        </div>
        {data && rows.length === 0 && (
          <Empty>{query.search ? "Nothing has that name." : "Nothing needs attention."}</Empty>
        )}
        {hidden > 0 && (
          <button
            type="button"
            class="more"
            disabled={query.limit === LONGEST}
            onClick={() => change({ limit: Math.min(LONGEST, query.limit * 3) })}
          >
            {hidden.toLocaleString()} more: {query.limit === LONGEST ? "search for them" : "show some, or search"}
          </button>
        )}
      </div>
    </nav>
  );
}

function Row({ row: { label, state, open, restarts, restartAt, error }, now }: { row: TreeRow; now: number }) {
  return (
    <>
      <span class={open === undefined ? "gap" : "twisty"}>{open !== undefined && <Icon name="chevron" />}</span>
      <span class="lamp" />
      <Name name={label} />
      {restarts > 0 && (
        <span class="count" title={`Restarted ${restarts} times`}>
          ↻{restarts}
        </span>
      )}
      <span class="word" title={state}>
        {state.split(" · ").at(-1)?.split(".").at(-1)} {restartAt !== undefined && countdown(restartAt, now)}
      </span>
      {error && (
        <span class="error" title={error}>
          {error}
        </span>
      )}
    </>
  );
}
