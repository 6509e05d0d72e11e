import { map, Observable, Subject } from "rxjs";

/** Streams by key. Publishing costs nothing for the keys that others listen to. */
export class Channels<Value> {
  readonly #all = new Subject<[key: string, value: Value]>();
  readonly #byKey = new Map<string, Subject<Value>>();
  readonly keyed = this.#all.asObservable();
  readonly all = this.#all.pipe(map(([, value]) => value));
  #isComplete = false;

  of(key: string): Observable<Value> {
    return new Observable((subscriber) => {
      if (this.#isComplete) return subscriber.complete();
      const channel = this.#byKey.get(key) ?? new Subject<Value>();
      this.#byKey.set(key, channel);
      subscriber.add(channel.subscribe(subscriber));
      return () => {
        if (!channel.observed && this.#byKey.get(key) === channel) this.#byKey.delete(key);
      };
    });
  }

  publish(key: string, value: Value): void {
    this.#byKey.get(key)?.next(value);
    this.#all.next([key, value]);
  }

  /** To the listeners of every single key. */
  publishToAll(value: Value): void {
    for (const channel of [...this.#byKey.values()]) channel.next(value);
  }

  /** Ends the present subscriptions of one key, or all of them for good. */
  complete(key?: string): void {
    this.#isComplete ||= key === undefined;
    for (const channel of key === undefined ? [...this.#byKey.values(), this.#all] : [this.#byKey.get(key)]) {
      channel?.complete();
    }
  }
}
