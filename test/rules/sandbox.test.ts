import { expect, test } from "vitest";
import { assertUnlimited } from "../../machines/session/caller.js";
import { excessOf } from "../../machines/session/rights.js";
import { atMost, SandboxOption, sandboxOf } from "../../machines/workspace/sandbox.js";

const rules = (write: string[] = [], hide: string[] = []) => ({ write, hide });
const _ = undefined;

test.each([
  ["there is none unless asked for", _, _, _, _],
  ["true keeps the agent's rules", rules(["/a"], ["/h"]), _, true, rules(["/a"], ["/h"])],
  ["write replaces, and hide adds", rules(["/a"], ["/h"]), _, rules(["/b"], ["/i"]), rules(["/b"], ["/h", "/i"])],
  ["a session turns off its agent's", true, _, false, _],
  ["a declaration turns off its agent's", true, false, _, _],
  ["a session cannot turn off its declaration's", _, { write: ["/a"] }, false, rules(["/a"])],
  ["a session cannot write more than is declared", _, { write: ["/a"] }, { write: ["/a", "/b"] }, rules(["/a"])],
])("%s", (_name, agent, given, own, expected) => {
  expect(sandboxOf(agent, given, own)).toEqual(expected);
});

test.each(["", "*.pem", "$HOME/x", "~other/x"])("the path %j is refused rather than left unmatched", (path) => {
  expect(SandboxOption.safeParse({ hide: [path] }).success).toBe(false);
});

const sandbox = rules(["/cache"], ["/work/secret"]);
const own = { access: "full" as const, cwd: "/work", allowCommands: [], mcpServers: {}, sandbox };

test.each([
  [{ sandbox: undefined }, "no sandbox"],
  [{ sandbox: rules(["/cache/link"], sandbox.hide) }, "/cache/link in sandbox.write"],
  [{ sandbox: rules() }, "a view of /work/secret"],
  [{ cwd: "/work-2" }, "outside the agent's sandbox"],
  [{ cwd: "/work/secret/.inner" }, "outside the agent's sandbox"],
  [{ cwd: "/work/secret" }, "outside the agent's sandbox"],
])("full access in a sandbox does not reach to %j", (change, excess) => {
  expect(excessOf({ ...own, ...change }, own)).toContain(excess);
});

test.each([undefined, rules(), rules(["/", "/cache"], ["/x"])])("%j is cut down to fit its parent", (wanted) => {
  expect(excessOf({ ...own, cwd: "/work/part", sandbox: atMost(sandbox, wanted) }, own)).toBeUndefined();
});

test("full access in a sandbox is not unlimited", () => {
  const caller = { kind: "agent" as const, sessions: [{ id: "1", name: "boxed", rights: own }] };
  expect(() => assertUnlimited(caller, "reload")).toThrow("cannot reload from a sandbox");
});
