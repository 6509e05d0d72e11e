import type { ContentBlock } from "../../machines/agent/content.js";
import type { SessionStatus } from "../../machines/session/status.js";
import { call, route } from "../cli/client.js";
import { newSessionFrom, type SessionFlags } from "../cli/commands/session-flags.js";
import { settingsFrom } from "../cli/commands/set.js";
import { EXIT } from "../cli/failure.js";
import { note, shellWord } from "../cli/output.js";
import { withDaemon } from "../cli/send/reconnect.js";
import { ChatScreen } from "./chat.js";
import { Dashboard } from "./dashboard.js";
import { Display } from "./display.js";
import type { Screens } from "./screens.js";
import { SessionList } from "./session-list.js";
import { isBusy, type ListedSession } from "./session-rows.js";
import { oneLine } from "./text.js";

/** How often ages are drawn again: to the second during work, and otherwise to the minute. */
const TICK = { busy: 1000, idle: 15_000 };

class TerminalApp implements Screens {
  readonly display = new Display();
  readonly list = new SessionList(
    () => this.#tick(),
    () => this.display.ring(),
  );
  readonly drafts: Screens["drafts"] = new Map();
  readonly #requests = new Set<Promise<unknown>>();
  #place = "";
  #hasShownDashboard = false;
  #ticking: NodeJS.Timeout | undefined;

  showChat(session: ListedSession, files?: ContentBlock[]): void {
    this.display.show(new ChatScreen(this, session, files));
    this.#place = `${oneLine(session.name)} · `;
    this.#tick();
  }

  showDashboard(selected?: string): void {
    this.display.show(new Dashboard(this, selected));
    this.#place = "";
    this.#hasShownDashboard = true;
    this.list.start();
    this.#tick();
  }

  leaveChat(session: ListedSession): void {
    if (this.#hasShownDashboard) this.showDashboard(session.id);
    else
      void this.quit(
        `${isBusy(session) ? "The turn goes on. " : ""}Come back with: holdfast chat ${shellWord(session.name)}`,
      );
  }

  readonly track = (request: Promise<unknown>) => {
    this.#requests.add(request);
    void request.finally(() => this.#requests.delete(request));
  };

  async quit(farewell?: string): Promise<void> {
    await Promise.all([...this.#requests, this.display.drainInput()]);
    this.display.show(undefined);
    const unsent = [...this.drafts.values()].flatMap(({ name, text }) => (text ? `Not sent to ${name}:\n${text}` : []));
    // After the display's own listener, and so on the shell's screen.
    process.once("exit", () => [...unsent, farewell].map((text) => text && note(text)));
    process.exit(EXIT.ok);
  }

  #tick() {
    const needing = this.list.rows.filter(({ session }) => session.needs).length;
    this.display.setTitle(`${needing > 0 ? `(${needing}) ` : ""}${this.#place}Holdfast`);
    this.display.redraw();
    clearTimeout(this.#ticking);
    const isAnyBusy = this.list.rows.some(({ session }) => isBusy(session));
    this.#ticking = setTimeout(() => this.#tick(), isAnyBusy ? TICK.busy : TICK.idle);
  }
}

export async function runDashboard(): Promise<void> {
  await withDaemon(() => call("GET", "/v1/daemon"));
  const app = new TerminalApp();
  app.display.start();
  app.showDashboard();
}

export async function runChat(name: string, flags: SessionFlags): Promise<void> {
  const files = flags.file && (await (await import("../cli/send/input.js")).filesOf(flags.file));
  const body = { session: newSessionFrom(flags), settings: settingsFrom(flags) };
  const session = await withDaemon(() => call<SessionStatus>("POST", route`/v1/sessions/${name}/open`, body));
  const app = new TerminalApp();
  app.display.start();
  app.showChat(session, files);
}
