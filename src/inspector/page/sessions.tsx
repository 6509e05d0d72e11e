import { useState } from "preact/hooks";
import type { Overview, OverviewRow } from "../../../actors/observe/api.js";
import { conditionOf } from "../../../actors/observe/rows.js";
import type { TurnEntry } from "../../../actors/session/api.js";
import { isInTrouble, type PlatformStatus } from "../../../machines/chat/status.js";
import { describeOutcome } from "../../../machines/session/outcome-wording.js";
import type { SessionView } from "../../../machines/session/status.js";
import { usageFigures } from "../../../machines/session/usage-wording.js";
import { type RunAction, useAction } from "./action.js";
import { route } from "./client.js";
import { linkTo, useLoad } from "./hooks.js";
import { useKept } from "./kept.js";
import { NewSession } from "./new-session.js";
import { ageOf, Badge, Empty, Icon, Name, Problem, Sentence } from "./parts.js";
import { PlatformBadge } from "./platforms.js";
import { Questions } from "./question.js";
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

export function SessionBadge({ session }: { session: SessionView }) {
  const { needs, state, lastTurn } = session;
  const word = needs === "failed" ? `last turn ${lastTurn?.outcome}` : needs ? NEEDS[needs] : state;
  return <Badge condition={conditionOf(session)}>{word}</Badge>;
}

/** The first screen: every session, with those that need a person on top. */
export function Sessions() {
  const [search, setSearch] = useKept("search", "");
  const [limit, setLimit] = useState(PAGE);
  const [isStarting, setStarting] = useKept("starting", false);
  const { run, done } = useAction();
  const { data, error } = useLoad<Overview>(route`/v1/overview?search=${search}&limit=${limit}`, 1000, done);
  const sessions = data?.sessions ?? [];
  const hidden = (data?.total ?? 0) - sessions.length;
  const openMatch = () => {
    const matches = sessions.filter(({ name }) => name.toLowerCase().includes(search.trim().toLowerCase()));
    const match = matches.find(({ name }) => name === search.trim()) ?? matches[0];
    if (match) location.assign(linkTo("sessions", match.id));
  };
  const needy = sessions.filter(({ needs }) => needs);
  const above = needy.map(({ id, questions }) => [id, ...questions.map((question) => question.id)]).join();
  const group = (title: string, rows: OverviewRow[]) =>
    rows.length > 0 && (
      <section class="group" aria-label={title}>
        <h2>{title}</h2>
        {rows.map((session) => (
          <Row key={session.id} now={data?.now ?? 0} {...{ session, run, above }} />
        ))}
      </section>
    );
  return (
    <main class="sheet">
      <div class="filters">
        <input
          type="search"
          id="search"
          placeholder="Search  /"
          aria-label="Search sessions"
          maxLength={200}
          value={search}
          onInput={({ currentTarget }) => [setSearch(currentTarget.value), setLimit(PAGE)]}
          onKeyDown={({ key }) => key === "Enter" && openMatch()}
        />
        <button type="button" class="primary" aria-expanded={isStarting} onClick={() => setStarting(!isStarting)}>
          <Icon name="plus" /> New session
        </button>
      </div>
      <Problem error={data ? undefined : error} />
      {isStarting && data && <NewSession overview={data} started={() => setStarting(false)} />}
      {group("Needs you", needy)}
      <TroubledPlatforms />
      {!search && <OpenRuns />}
      {group(
        "Sessions",
        sessions.filter(({ needs }) => !needs),
      )}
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

function Row({ session, now, run, above }: { session: OverviewRow; now: number; run: RunAction; above: string }) {
  const { id, name, agent, node, title, since, usage, state, needs, lastTurn, explanation } = session;
  return (
    <article class={`session ${conditionOf(session)}`} aria-label={name}>
      <a class="title" href={linkTo("sessions", id)}>
        <span class="lamp" />
        <Name name={name} />
        <SessionBadge session={session} />
        <span class="facts">{[title, agent, node].filter(Boolean).join(" · ")}</span>
        <small>{[usageFigures(usage).cost, ageOf(since, now)].filter(Boolean).join(" · ")}</small>
      </a>
      {(state !== "idle" || needs) && <Sentence text={explanation} />}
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
