import { stringify } from "smol-toml";
import { expect, onTestFinished } from "vitest";
import { CLI, createHome } from "../cli/home.js";
import { fakeAgent } from "../fakes/faulty-agent.js";
import { openTerminal } from "./pty.js";

/** Runs `holdfast` on a pseudo-terminal until the end of the test. */
export function terminalIn(home, args: string[], { env = {}, ...size } = {}) {
  const terminal = openTerminal([process.execPath, CLI, ...args], {
    cwd: home.cwd,
    env: { ...home.env, ...env },
    ...size,
  });
  onTestFinished(terminal.close);
  return terminal;
}

/** A state directory with the faulty agent, under the name `echo`. */
export function createDesk(script: object, options = {}) {
  const home = createHome("", options);
  const agent = fakeAgent(home.root, script);
  home.configure(
    stringify({
      agents: { echo: { ...agent.options, access: "ask" } },
      pool: { spare: false },
      notify: { command: "cat >> notices" },
    }),
  );
  return {
    home,
    agent,
    open: (args: string[], settings = {}) => terminalIn(home, args, settings),
    async send(name: string, prompt: string, session = {}) {
      const { status, body } = await home.http.post(`/v1/sessions/${name}/turns`, {
        prompt,
        session: { cwd: home.cwd, ...session },
      });
      expect(status).toBe(202);
      return body;
    },
    status: async (name: string) => (await home.http.get(`/v1/sessions/${name}`)).body,
    turns: async (name: string) => (await home.http.get(`/v1/sessions/${name}/turns`)).body,
  };
}
