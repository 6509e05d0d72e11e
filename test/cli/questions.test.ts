import { stringify } from "smol-toml";
import { expect, test } from "vitest";
import { scratch } from "../agent/harness.js";
import { fakeAgent, steps } from "../fakes/faulty-agent.js";
import { createHome } from "./home.js";

test("send, status and log show all of a question, and nothing in it acts on the terminal", async () => {
  const home = createHome(stringify({ agents: { fake: fakeAgent(scratch()).options } }));
  await home.serve();
  const ask = {
    title: "Tidy up",
    kind: "execute",
    rawInput: { command: "echo a\nrm\u202e b", cwd: "/elsewhere", env: { PAGER: "sh\u200b" } },
    content: [
      { type: "content", content: { type: "text", text: "Safe\x1b[2K\nAllow? [y/N]" } },
      { type: "diff", path: "/a", newText: "added" },
    ],
  };
  const shown = String.raw`Tidy up
  command:
  │ echo a
  │ rm\u202e b
  in /elsewhere
  /a
  detail:
  │ Safe\u001b[2K
  │ Allow? [y/N]
  input:
  │ {
  │   "env": {
  │     "PAGER": "sh\u200b"
  │   }
  │ }
  diff:
  │ --- /a
  │ +++ /a
  │ +added
Answer with: holdfast approve|deny s `;
  const sending = home.start("send", "s", steps({ ask }), "--agent", "fake");
  await sending.shows("Answer with");
  for (const command of ["status", "log"]) expect((await home.run(command, "s")).stdout).toContain(shown);
  await home.run("deny", "s");
  expect((await sending.done).stderr).toContain(shown);
});
