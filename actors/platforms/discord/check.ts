import {
  type APIApplication,
  type APIGatewayBotInfo,
  type APIUser,
  ApplicationFlags,
  PermissionFlagsBits,
  type RESTAPIPartialCurrentUserGuild,
  Routes,
} from "discord-api-types/v10";
import type { Call, Finding } from "../../../machines/chat/port.js";
import { SPARE_LOGINS } from "./connection.js";
import type { DiscordRest } from "./rest.js";

const PERMISSIONS = {
  "View Channels": PermissionFlagsBits.ViewChannel,
  "Send Messages": PermissionFlagsBits.SendMessages,
  "Send Messages in Threads": PermissionFlagsBits.SendMessagesInThreads,
  "Read Message History": PermissionFlagsBits.ReadMessageHistory,
};
const CONTENT_INTENT = ApplicationFlags.GatewayMessageContent | ApplicationFlags.GatewayMessageContentLimited;

const verdict = (ok: boolean, good: string, bad: string): Finding => ({ ok, message: ok ? good : bad });

export async function inspect(rest: DiscordRest, { signal }: Call): Promise<Finding[]> {
  const user = await rest.call<APIUser>("get", Routes.user(), { signal });
  const [application, gateway, guilds] = await Promise.all([
    rest.call<APIApplication>("get", Routes.currentApplication(), { signal }),
    rest.call<APIGatewayBotInfo>("get", Routes.gatewayBot(), { signal }),
    rest.call<RESTAPIPartialCurrentUserGuild[]>("get", Routes.userGuilds(), { signal }),
  ]);
  const logins = gateway.session_start_limit.remaining;
  const needed = Object.values(PERMISSIONS).reduce((all, bit) => all | bit, PermissionFlagsBits.AttachFiles);
  const invitation = `https://discord.com/oauth2/authorize?client_id=${application.id}&scope=bot&permissions=${needed}`;
  return [
    { ok: true, message: `The token belongs to ${user.username}.` },
    verdict(
      (application.flags & CONTENT_INTENT) !== 0,
      "Message Content Intent is on.",
      "Message Content Intent is off. Turn it on, on the Bot page of the Developer Portal.",
    ),
    verdict(
      !application.interactions_endpoint_url,
      "Button presses come through the gateway.",
      "Button presses go to the application's Interactions Endpoint URL. Clear it in the Developer Portal.",
    ),
    verdict(
      logins > SPARE_LOGINS,
      `${logins} logins are left for today.`,
      `Only ${logins} logins are left for today. Check that nothing else uses this token.`,
    ),
    ...(guilds.length > 0 ? [] : [{ ok: false, message: `The bot is in no server. Add it to one: ${invitation}` }]),
    ...guilds.map(checkGuild),
  ];
}

function checkGuild({ name, permissions }: RESTAPIPartialCurrentUserGuild): Finding {
  const has = (bit: bigint) => (BigInt(permissions) & (bit | PermissionFlagsBits.Administrator)) !== 0n;
  const missing = Object.entries(PERMISSIONS).flatMap(([permission, bit]) => (has(bit) ? [] : [permission]));
  const uploads = has(PermissionFlagsBits.AttachFiles) ? "" : " To upload files, it needs Attach Files.";
  return verdict(
    missing.length === 0,
    `It can read and write in ${name}.${uploads}`,
    `In ${name} it lacks ${missing.join(", ")}. Grant that to the bot's role.`,
  );
}
