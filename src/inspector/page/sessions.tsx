import { useState } from "preact/hooks";
import type { Overview, OverviewRow } from "../../../actors/observe/api.js";
import { conditionOf, isAtWork } from "../../../actors/observe/rows.js";
import type { TurnEntry } from "../../../actors/session/api.js";
import { isInTrouble, type PlatformStatus } from "../../../machines/chat/status.js";
import { describeOutcome } from "../../../machines/session/outcome-wording.js";
import type { SessionView } from "../../../machines/session/status.js";
import { asTree } from "../../../machines/session/tree.js";
import { usageFigures } from "../../../machines/session/usage-wording.js";
import { type RunAction, useAction } from "./action.js";
import { get, route } from "./client.js";
import { linkTo, useLoad } from "./hooks.js";
import { useKept } from "./kept.js";
import { NewSession } from "./new-session.js";
import { ageOf, Badge, Empty, Icon, Name, Problem, Sentence } from "./parts.js";
import { PlatformBadge } from "./platforms.js";
import { Questions } from "./question.js";
import { Search } from "./search.js";
import { OpenRuns } from "./workflows.js";

const PAGE = 50;
const LONGEST = 1000;
const LONGEST_ENDING = 400;

const NEEDS = {
  permission: "asks for permission",
  question: "asks a question",
  blocked: "blocked",
  parked: "parked",
  quiet: "quiet",
  failed: "last turn failed",
};

const toneOf = (session: SessionView) => (!session.needs && isAtWork(session) ? "busy" : conditionOf(session));

export function SessionBadge({ session }: { session: SessionView }) {
  const { needs, state, lastTurn } = session;
  const own = state === "idle" && isAtWork(session) ? "waiting" : state;
  const word = needs === "failed" ? `last turn ${lastTurn?.outcome}` : needs ? NEEDS[needs] : own;
  return <Badge condition={toneOf(session)}>{word}</Badge>;
}

const find = async (search: string) =>
  (await get<Overview>(route`/v1/overview?search=${search}`)).sessions.map(({ id, name }) => ({
    name,
    open: () => location.assign(linkTo("sessions", id)),
  }));

/** The first screen: every session, with those that need a person on top. */
export function Sessions() {
  const [search, setSearch] = useKept("search", "");
  const [limit, setLimit] = useState(PAGE);
  const [isStarting, setStarting] = useKept("starting", false);
  const { run, done } = useAction();
  const { data, error } = useLoad<Overview>(route`/v1/overview?search=${search}&limit=${limit}`, 1000, done);
  const sessions = data?.sessions ?? [];
  const hidden = (data?.total ?? 0) - sessions.length;
  const needy = sessions.filter(({ needs }) => needs);
  const others = sessions.filter(({ needs }) => !needs);
  // In a short list a row keeps its place, so that it does not move from under the pointer.
  if (data && data.total > PAGE) others.sort((a, b) => Number(isAtWork(b)) - Number(isAtWork(a)));
  const above = needy.map(({ id, questions }) => [id, ...questions.map((question) => question.id)]).join();
  const group = (title: string, rows: OverviewRow[]) =>
    rows.length > 0 && (
      <section class="group" aria-label={title}>
        <h2>{title}</h2>
        {asTree(rows).map(({ session, branch }) => (
          <Row key={session.id} now={data?.now ?? 0} depth={branch.length / 2} {...{ session, run, above }} />
        ))}
      </section>
    );
  return (
    <main class="sheet">
      <div class="filters">
        <Search
          label="Search sessions"
          text={search}
          change={(text) => [setSearch(text), setLimit(PAGE)]}
          find={find}
        />
        <button type="button" class="primary" aria-expanded={isStarting} onClick={() => setStarting(!isStarting)}>
          <Icon name="plus" /> New session
        </button>
      </div>
      <Problem error={error} />
      {data?.silent?.map((node) => (
        <Problem key={node} error={`The node ${node} does not answer, so its sessions are left out.`} />
      ))}
      {isStarting && data && <NewSession overview={data} started={() => setStarting(false)} />}
      {group("Needs you", needy)}
      <TroubledPlatforms />
      {!search && <OpenRuns />}
      {group("Sessions", others)}
      {data && sessions.length === 0 && (
        <Empty>{search ? "No session has that name." : "There is no session yet. Start one with New session."}</Empty>
      )}
      {hidden > 0 && (
        <button
          type="button"
          class="more"
          disabled={limit === LONGEST}
          onClick={() => setLimit(Math.min(LONGEST, limit * 3))}
        >
          {hidden.toLocaleString()} more: {limit === LONGEST ? "search for them" : "show some, or search"}
        </button>
      )}
    </main>
  );
}

interface RowProps {
  session: OverviewRow;
  /** How many of its ancestors stand above it. */
  depth: number;
  now: number;
  run: RunAction;
  above: string;
}

function Row({ session, depth, now, run, above }: RowProps) {
  const { id, name, agent, node, title, since, usage, state, needs, lastTurn, explanation, parent } = session;
  const facts = [title, depth === 0 && parent && `child of ${parent}`, agent, node];
  return (
    <article
      class={`session ${toneOf(session)} ${depth > 0 ? "child" : ""}`}
      style={{ "--depth": depth }}
      aria-label={name}
    >
      <a class="title" href={linkTo("sessions", id)}>
        <span class="lamp" />
        <Name name={name} />
        <SessionBadge session={session} />
        <span class="facts">{facts.filter(Boolean).join(" · ")}</span>
        <small>{[usageFigures(usage).cost, ageOf(since, now)].filter(Boolean).join(" · ")}</small>
      </a>
      {(state !== "idle" || needs || isAtWork(session)) && <Sentence text={explanation} />}
      {needs === "failed" && lastTurn && (
        <Ending key={lastTurn.id} path={route`/v1/sessions/${id}/turns/${lastTurn.id}`} />
      )}
      <Questions session={route`/v1/sessions/${id}`} status={session} {...{ run, above }} />
    </article>
  );
}

function Ending({ path }: { path: string }) {
  const outcome = useLoad<TurnEntry>(path, 600_000).data?.outcome;
  return outcome ? <Sentence text={describeOutcome(outcome).slice(0, LONGEST_ENDING)} /> : null;
}

function TroubledPlatforms() {
  const troubled = useLoad<PlatformStatus[]>("/v1/platforms", 3000).data?.filter(isInTrouble) ?? [];
  if (troubled.length === 0) return null;
  return (
    <section class="group" aria-label="Platforms in trouble">
      <h2>Platforms in trouble</h2>
      {troubled.map((platform) => (
        <article key={platform.name} class="session attention">
          <a class="title" href={linkTo("platforms")}>
            <span class="lamp" />
            <Name name={platform.name} />
            <PlatformBadge platform={platform} />
          </a>
          <Sentence text={platform.explanation} />
        </article>
      ))}
    </section>
  );
}
