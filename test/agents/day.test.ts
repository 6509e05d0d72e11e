import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { openEditor } from "../acp/editor.js";
import { homeWithPhone } from "../chat/daemon.js";
import { CLI } from "../cli/home.js";
import { KEYS, openTerminal } from "../terminal/pty.js";
import { chosenAgents } from "./packages.js";
import { installation } from "./world.js";

test("a real agent's turn is begun in the terminal, approved on the phone and read in an editor", async () => {
  const { agent } = await installation(chosenAgents()[0]);
  let phone;
  const { home, fake, posts, sees } = await homeWithPhone((_home, telegram) => {
    phone = telegram.openChat("direct");
    const notify = { platform: "phone", chat: phone.chat, after: "100ms" };
    return { agents: { real: agent }, pool: { spare: false }, notify };
  });
  await home.serve();

  const terminal = openTerminal([process.execPath, CLI, "chat", "day"], { cwd: home.cwd, env: home.env, rows: 50 });
  onTestFinished(terminal.close);
  await terminal.shows("Enter send");
  terminal.type("{{run day touch approved}}", KEYS.enter);
  await terminal.shows(/asks for permission.*touch approved/s, 60_000);

  const editor = await openEditor(home);
  const { sessions } = await editor.agent.request("session/list", { cwd: home.cwd });
  await editor.load(sessions[0].sessionId);
  const inEditor = await editor.nextQuestion();
  expect(JSON.stringify(inEditor.toolCall.content)).toContain("touch approved");

  const onPhone = () => posts(phone, "touch approved").find(({ buttons }) => buttons.length > 0);
  await expect.poll(onPhone).toBeDefined();
  expect(existsSync(join(home.cwd, "approved"))).toBe(false);
  fake.press(onPhone(), onPhone().buttons[0].data, fake.users.owner);

  await editor.shows("answer-day");
  expect(editor.text()).toMatch(/^<\{\{run day touch approved\}\}>I will look\.\s+answer-day$/);
  expect(existsSync(join(home.cwd, "approved"))).toBe(true);
  expect(inEditor.signal.aborted).toBe(true);
  expect(editor.calls()).toContainEqual(
    expect.objectContaining({ title: expect.stringMatching(/^Allowed by .* on phone/) }),
  );
  await terminal.shows(/allowed\s+by\s.*phone.*answer-day/s);
  await expect.poll(onPhone).toBeUndefined();

  // The phone hears of a turn only once nobody is left at the desk.
  const { sessionId } = sessions[0];
  await terminal.close();
  await editor.prompt(sessionId, "{{say watched}}");
  editor.prompt(sessionId, "{{brief left}}").catch(() => {});
  await editor.shows("answer-left");
  await editor.kill();
  await sees(phone, "answer-left");
  expect(posts(phone, "answer-watched")).toEqual([]);
  expect(fake.violations).toEqual([]);
}, 180_000);
