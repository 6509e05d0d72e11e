import { z } from "zod";
import {
  type Address,
  type Call,
  type Finding,
  type Link,
  type Outgoing,
  type PlatformAdapter,
  PlatformError,
  type Traits,
} from "../../../machines/chat/port.js";
import { BAD_KEY, CONFLICT_LIMIT, type Ending, OUTLASTED } from "../../../machines/platforms/band/endings.js";
import { BAND_LIMIT, renderBand } from "../../../machines/platforms/band/messages.js";
import { type BandOptions, socketAddress } from "../../../machines/platforms/band/options.js";
import { finding } from "../common/http.js";
import { BandConnection, boundTo } from "./connection.js";
import { BandReceipts } from "./receipts.js";
import { BandRest, boundBy, read, refusalOf, roomPath } from "./rest.js";
import { Socket } from "./socket.js";

const Posted = z.object({ id: z.string() });

export class BandAdapter implements PlatformAdapter {
  /** It needs no `silenceLimit`: the socket's heartbeat finds a deaf connection. */
  readonly traits: Traits = { textLimit: BAND_LIMIT, workingEvery: 3000 };
  readonly receipts: BandReceipts;
  readonly #key: string;
  readonly #rest: BandRest;
  /** When the present run of refusals for a conflict began. */
  #refusedSince: number | undefined;

  constructor(
    key: string,
    private readonly options: Omit<BandOptions, "token">,
  ) {
    this.#key = key;
    this.#rest = new BandRest(key, options.apiUrl);
    this.receipts = new BandReceipts(this.#rest);
  }

  async connect(link: Link): Promise<void> {
    const { agentId } = this.options;
    const { waiting } = this.receipts;
    const refusedSince = this.#refusedSince;
    this.#refusedSince = undefined;
    waiting.clear();
    // Before the socket, so that a wrong key evicts nobody.
    const { handle } = await boundTo(link)((signal) => this.#profile(signal));
    const known = await link.identify({ id: agentId, name: handle ?? undefined });
    // Only a start that a person asked for takes the agent over. A reconnect could be after a lost `supersede`.
    const address = socketAddress(this.options, !link.reconnecting);
    const socket = new Socket(link, address, this.#key, (ending) => this.#end(link, ending, refusedSince));
    try {
      await socket.opened();
      await new BandConnection(link, socket, this.#rest, agentId, (id) => waiting.add(id)).open(Object.keys(known));
      link.connected();
    } catch (error) {
      if (!link.signal.aborted) link.fail(error);
    }
    await socket.closed;
  }

  measure(markdown: string): number {
    return renderBand(markdown).length;
  }

  /** A message needs a mention: its prompter's, else the owner's. With neither in the room, it goes as an event. */
  async send({ chat }: Address, { text, replyTo }: Outgoing, { signal }: Call): Promise<string> {
    const content = renderBand(text);
    const post = async (kind: string, body: object) =>
      read(Posted, (await this.#rest.call(`${roomPath(chat)}/${kind}`, signal, body))?.data).id;
    const mention = async (id: string | null | undefined) =>
      id ? post("messages", { message: { content, mentions: [{ id }] } }).catch(unlessAbsent) : undefined;
    return (
      (await mention(replyTo?.sender)) ??
      (await mention((await this.#profile(signal)).owner_uuid)) ??
      (await post("events", { event: { content, message_type: "attention" } }))
    );
  }

  async working({ chat }: Address, working: boolean, { signal }: Call): Promise<void> {
    await this.#rest.call(`${roomPath(chat)}/activity`, signal, { working });
  }

  /** It opens no socket, since that would evict the running one. */
  check(call: Call): Promise<Finding[]> {
    const inspect = async () => {
      const { id, handle, owner_uuid: owner } = await this.#profile(call.signal);
      const { size } = await this.#rest.rooms(boundBy(call));
      return [
        { ok: true, message: `The key works for ${handle ?? id}.${owner ? ` Its owner's id is ${owner}.` : ""}` },
        size > 0
          ? { ok: true, message: `The agent is in ${size} ${size === 1 ? "room" : "rooms"}.` }
          : { ok: false, message: "The agent is in no room. Add it to one on Band." },
      ];
    };
    return finding(inspect());
  }

  async #profile(signal: AbortSignal) {
    const profile = await this.#rest.profile(signal).catch((error) => {
      const isWrongKind = refusalOf(error)?.status === 403 && error.kind === "rejected";
      throw isWrongKind ? new PlatformError("final", BAD_KEY) : error;
    });
    if (profile.id === this.options.agentId) return profile;
    throw new PlatformError("final", `The key belongs to the agent ${profile.id}. Correct \`agentId\` or \`token\`.`);
  }

  #end(link: Link, ending: Ending, refusedSince = link.clock.now()) {
    const isConflict = ending.kind === "conflict";
    if (isConflict) this.#refusedSince = refusedSince;
    const { kind, message, retryAfter } =
      isConflict && link.clock.now() - refusedSince >= CONFLICT_LIMIT ? OUTLASTED : ending;
    const takenOver = kind === "superseded";
    link.fail(
      new PlatformError(takenOver || kind === "final" ? "final" : "passing", message, { retryAfter, takenOver }),
    );
  }
}

function unlessAbsent(error: unknown): undefined {
  if (refusalOf(error)?.code === "mentioned_participant_not_in_room") return undefined;
  throw error;
}
