import type { AcpLoan } from "./loan.js";

/** The loans that wait for a process, in order of arrival, and what their sessions were last told. */
export class WaitingLine {
  readonly #places = new Map<AcpLoan, { cause?: string; deadline: number }>();
  readonly #untold = new Set<AcpLoan>();

  get size(): number {
    return this.#places.size;
  }

  loans(): Iterable<AcpLoan> {
    return this.#places.keys();
  }

  /** A loan that is in line already keeps its place, and gets a new deadline. */
  add(loan: AcpLoan, now: number): void {
    this.#places.set(loan, { deadline: now + loan.timeouts.pool });
    this.#untold.add(loan);
  }

  delete(loan: AcpLoan): void {
    this.#places.delete(loan);
    this.#untold.delete(loan);
  }

  serve(loan: AcpLoan, place: () => void): void {
    const wasTold = this.#places.get(loan)?.cause !== undefined;
    this.delete(loan);
    place();
    if (wasTold) loan.purpose.waiting?.(undefined);
  }

  /** False if the session knew that. */
  tell(loan: AcpLoan, cause: string): boolean {
    const place = this.#places.get(loan);
    if (!place || place.cause === cause) return false;
    place.cause = cause;
    this.#untold.delete(loan);
    if (loan.actor.isActive) loan.purpose.waiting?.({ cause, deadline: place.deadline });
    return true;
  }

  /** Tells the rest of the line. Those behind one who knows heard it at the same time, so a long line is not walked at every turn. */
  tellFrom(first: AcpLoan, cause: string): void {
    let isReached = false;
    for (const loan of this.loans()) {
      isReached ||= loan === first;
      if (isReached && !this.tell(loan, cause)) break;
    }
    for (const loan of this.#untold) this.tell(loan, cause);
  }
}
