import { messageOf } from "../../machines/errors.js";
import { type Alert, noticeAlert } from "../../machines/notify/notice.js";
import { notifyChat } from "../../machines/notify/options.js";
import type { CoreOptions } from "../../machines/options.js";
import type { EventSource, KeptFile } from "../../machines/session/events.js";
import type { OpenQuestion } from "../../machines/session/question-events.js";
import { backoffDelay, exceedsBudget } from "../../machines/supervisor/backoff.js";
import type { Chat } from "../chat/api.js";
import type { Core } from "../core.js";
import { Sequences } from "../sequence.js";
import { markSent, wasSent } from "../store/notices.js";
import type { Scope } from "../supervisor/scope.js";
import { runShell } from "../workspace/shell.js";
import type { Notice, Notices } from "./api.js";
import { type PendingAlert, PendingAlerts } from "./pending-alerts.js";

export interface NotifyServices extends Core<CoreOptions> {
  /** Marks the processes of this state directory. */
  owner: string;
  chat: Chat;
}

const COMMAND_DEADLINE = 30_000;
/** How many commands run at a time. */
const COMMAND_LANES = 4;
/** About half an hour in all, which outlasts most outages of a network or a push service. */
const RETRIES = { initial: 10_000, max: 600_000, jitter: 0, stable: 0, budget: 8 };
const DESKTOP = ["DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY"];

/** Takes notices to `[notify]`: to its chat exactly once, and to its command at least once. */
export class NoticeSender implements Notices {
  readonly #keys = new Sequences();
  readonly #commands = new Sequences();
  readonly #pending: PendingAlerts;
  #count = 0;

  constructor(
    private readonly scope: Scope,
    private readonly services: NotifyServices,
  ) {
    this.#pending = new PendingAlerts(services.stateDir);
  }

  /** Gives the command what an earlier host had not finished giving it. */
  async resume(): Promise<void> {
    const start = (pending: PendingAlert) => this.#keys.run(pending.key, () => this.#markAndRun(pending));
    if (this.services.options().notify) await Promise.all(this.#pending.list().map(start));
  }

  async send(notice: Notice): Promise<boolean> {
    const { sessions, options } = this.services;
    if (!options().notify) return false;
    const session = notice.sessionId ? await sessions.get(notice.sessionId) : undefined;
    await this.tell(notice, noticeAlert(notice.text, session?.name));
    return true;
  }

  /** The outbox drops a repeated key, so a crash before the key is marked as sent doubles nothing. */
  tell({ key, text, sessionId }: Notice, alert: Alert, files: KeptFile[] = []): Promise<void> {
    const { chat, options } = this.services;
    return this.#once(key, alert, async () => {
      const target = notifyChat(options().notify);
      if (!target) return;
      await chat.tell(target, `notify:${key}`, text, sessionId);
      if (sessionId && files.length > 0) await chat.attach(target, `notify:${key}`, sessionId, files);
    });
  }

  /** Chat knows which cards it shows, across restarts too. */
  async ask(question: OpenQuestion & EventSource, alert: Alert): Promise<void> {
    const { chat, options } = this.services;
    const { notify } = options();
    const target = notifyChat(notify);
    if (target) await chat.ask(target, question, { isCopy: true });
    if (notify?.command) await this.#once(`question:${question.sessionId}:${question.id}`, alert);
  }

  #once(key: string, alert: Alert, post?: () => Promise<void>): Promise<void> {
    const { store, secrets, options } = this.services;
    return this.#keys.run(key, async () => {
      if (await store.read(wasSent(key))) return;
      await post?.();
      const pending = { key, alert: { ...alert, text: secrets.mask(alert.text) } };
      if (options().notify?.command) this.#pending.add(pending);
      await this.#markAndRun(pending);
    });
  }

  async #markAndRun({ key, alert }: PendingAlert) {
    await this.services.store.commit(markSent(key, this.scope.clock.now()));
    this.#offer({ key, alert });
  }

  #offer(pending: PendingAlert, earlierFailures = 0) {
    const { scope } = this;
    void this.#commands.run(`${this.#count++ % COMMAND_LANES}`, async () => {
      const cause = await this.#runCommand(pending.alert);
      if (scope.signal.aborted) return;
      const failures = earlierFailures + 1;
      const willRetry = !!cause && !exceedsBudget(RETRIES, failures);
      if (cause) scope.log.warn({ session: pending.alert.session, cause, willRetry }, "notify.command failed");
      if (willRetry) scope.clock.setTimeout(() => this.#offer(pending, failures), backoffDelay(RETRIES, failures));
      else this.#pending.remove(pending.key);
    });
  }

  /** Resolves to why it failed, if it did. The notice is only in variables and on standard input, so no shell runs it. */
  async #runCommand(alert: Alert) {
    const { scope, services } = this;
    const command = services.options().notify?.command;
    if (!command) return;
    const env = {
      ...Object.fromEntries(DESKTOP.map((name) => [name, process.env[name]])),
      HOLDFAST_TITLE: alert.title,
      HOLDFAST_TEXT: alert.text,
    };
    const overdue = new AbortController();
    const timer = scope.after(COMMAND_DEADLINE).subscribe(() => overdue.abort());
    const signal = AbortSignal.any([scope.signal, overdue.signal]);
    const cause = await runShell(services, { command, cwd: services.stateDir, input: alert, env }, signal).then(
      ({ ending, tail }) => ending !== 0 && `It ended with ${ending}. ${tail}`.trim(),
      (error) => (overdue.signal.aborted ? "It did not end within 30s." : messageOf(error)),
    );
    timer.unsubscribe();
    return cause;
  }
}
