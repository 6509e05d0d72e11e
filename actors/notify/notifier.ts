import { isDeepStrictEqual } from "node:util";
import { BehaviorSubject, distinctUntilChanged, EMPTY, from, merge, switchMap, takeUntil } from "rxjs";
import type { NotifyOptions } from "../../machines/notify/options.js";
import type { Scope } from "../supervisor/scope.js";
import type { Notice, Notices } from "./api.js";
import { passOnBudgets } from "./budgets.js";
import { NoticeSender, type NotifyServices } from "./notices.js";
import { passOnOutcomes } from "./outcomes.js";
import { passOnQuestions } from "./questions.js";

/** The client behind `[notify]`. Without that option, it listens to nothing. */
export class Notifier implements Notices {
  readonly #sender: NoticeSender;
  readonly #options: BehaviorSubject<NotifyOptions | undefined>;

  constructor(
    scope: Scope,
    private readonly services: NotifyServices,
  ) {
    const sender = new NoticeSender(scope, services);
    const { sessions } = services;
    this.#sender = sender;
    this.#options = new BehaviorSubject(services.options().notify);
    sender.resume().catch(scope.fail);
    const work = (options: NotifyOptions | undefined) =>
      options
        ? merge(
            passOnQuestions(scope, sessions, sender, options.after),
            passOnOutcomes(scope, sessions, sender),
            passOnBudgets(scope, sessions, sender),
          )
        : EMPTY;
    this.#options
      .pipe(
        distinctUntilChanged((one, other) => isDeepStrictEqual(one, other)),
        switchMap((options) => from(sessions.port.unwatched.reconfigure()).pipe(switchMap(() => work(options)))),
        takeUntil(scope.closed),
      )
      .subscribe({ error: scope.fail });
  }

  send(notice: Notice): Promise<boolean> {
    return this.#sender.send(notice);
  }

  /** Takes up changed options. */
  reconfigure(): void {
    this.#options.next(this.services.options().notify);
  }
}
