import { describe, expect, test } from "vitest";
import { deferred } from "../../actors/deferred.js";
import { nodeMachine } from "../../machines/cluster/lease.js";
import { MoveOptions, StoreOptions } from "../../machines/cluster/options.js";
import { chooseHome } from "../../machines/cluster/placement.js";
import { parse } from "../../machines/values.js";
import { startScope } from "../supervisor/setup.js";

describe("the store's options", () => {
  test.each(["postgres://db/holdfast", "postgresql://db", "POSTGRES://db", { env: "DATABASE_URL" }])(
    "take the address %j",
    (url) => expect(StoreOptions.parse({ url, node: "a", lease: "3s" })).toEqual({ url, node: "a", lease: 3000 }),
  );

  test.each([
    [{ url: "mysql://me:secret@db" }, 'url: expected "postgres://…"'],
    [{ url: "jdbc:postgresql://db" }, 'url: expected "postgres://…"'],
    [{ lease: 2999 }, "lease: expected at least 3s"],
  ])("refuse %j without quoting it", (store, cause) => {
    expect(() => parse(StoreOptions, store, "store")).toThrow(new RegExp(`^Invalid store: ${cause}$`));
  });
});

test("a move needs a node, and takes no empty directory", () => {
  const move = { node: "build-2", cwd: "/srv/app", force: true };
  expect(MoveOptions.parse(move)).toEqual(move);
  expect(() => parse(MoveOptions, { cwd: "" }, "move")).toThrow(/node: .*; cwd: /);
});

describe("a new session", () => {
  const offer = (node, running, sessions) => ({ node, running, sessions, cwd: `/${node}` });
  const refusal = (node, refusal) => ({ node, sessions: 0, refusal });

  test.each([
    ["the fewest running turns", offer("b", 1, 9), offer("a", 2, 1)],
    ["the fewest sessions, among equally busy ones", offer("b", 1, 1), offer("a", 1, 2)],
    ["the first name, among equal ones", offer("a", 1, 1), offer("b", 1, 1)],
    ["its agent and directory, however busy", offer("b", 9, 9), refusal("a", "No such agent.")],
  ])("goes to the node with %s", (_, better, worse) => {
    const home = { home: better.node, cwd: better.cwd };
    expect([chooseHome([better, worse]), chooseHome([worse, better])]).toEqual([home, home]);
  });

  test("that no node can take is refused with the cause of each", () => {
    const message = "No node can take the session. a: No such agent. b: No such directory.";
    expect(() => chooseHome([refusal("a", "No such agent."), refusal("b", "No such directory.")])).toThrow(
      expect.objectContaining({ code: "no_node", message }),
    );
  });
});

test.each([
  ["joining was quick", 0, undefined, 5000],
  ["joining took more than half of it", 6000, undefined, 0],
  ["a renewal that began at 1 s took 1.8 s", 0, 1800, 6000],
])("a node that hears no more stops its agents within half a 10 s lease, when %s", async (_, latency, renewal, at) => {
  const { scope, clock } = startScope();
  const stopped = deferred();
  const answers = renewal ? [() => scope.sleep(renewal).then(() => renewal)] : [];
  const renew = () => answers.shift()?.() ?? new Promise(() => {});
  scope.spawn(nodeMachine, {
    input: { lease: 10_000, latency },
    effects: { renew, stopWork: () => stopped.resolve() },
  });
  await clock.until(stopped.promise);
  expect(clock.awake).toBe(at);
});
