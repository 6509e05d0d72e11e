import { briefly } from "../../machines/agent/choices.js";
import type { Offers } from "../../machines/agent/offers.js";
import type { Overrides } from "../../machines/agent/options.js";
import { assertChoosable, type Choices, choicesOf, withChosen } from "../../machines/session/choices.js";
import type { SessionRecord } from "../../machines/session/records.js";
import type { StoredOffers } from "../store/offers.js";
import { currentSettings } from "./connection.js";
import type { SessionServices } from "./services.js";

const makerOf = ({ options }: SessionServices, { agent }: SessionRecord) =>
  `${agent} ${options().agents[agent]?.preset ?? ""}`;

/** Offers hold only for the agent that made them. */
const validOffers = (services: SessionServices, record: SessionRecord, stored: StoredOffers | undefined) =>
  stored?.agent === makerOf(services, record) ? stored : undefined;

/** An agent lists its options and its commands apart. */
export function mergeOffers(
  services: SessionServices,
  record: SessionRecord,
  stored: StoredOffers | undefined,
  news: Partial<Offers>,
): StoredOffers {
  const known = validOffers(services, record, stored);
  const { options = known?.options ?? [], commands = known?.commands ?? [] } = services.secrets.maskContent(news);
  return { agent: makerOf(services, record), options, commands: commands.map(briefly) };
}

export function choicesFor(
  services: SessionServices,
  record: SessionRecord,
  stored: StoredOffers | undefined,
): Choices | undefined {
  const offers = validOffers(services, record, stored);
  const settings = withChosen(currentSettings(services, record), record.chosen);
  return offers && choicesOf(offers, services.options().agents[record.agent], settings);
}

/** `record` is the session as it would be with what is `wanted`. */
export function assertChoices(
  services: SessionServices,
  record: SessionRecord,
  wanted: Overrides,
  stored?: StoredOffers,
): void {
  assertChoosable(wanted, {
    agentName: record.agent,
    agent: services.options().agents[record.agent],
    access: currentSettings(services, record).access,
    offers: validOffers(services, record, stored),
  });
}
