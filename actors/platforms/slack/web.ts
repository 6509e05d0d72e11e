import {
  type Logger,
  LogLevel,
  WebAPIHTTPError,
  WebAPIPlatformError,
  WebAPIRateLimitedError,
  WebClient,
  type WebClientOptions,
} from "@slack/web-api";
import { PlatformError } from "../../../machines/chat/port.js";
import { networkError, serverError } from "../common/http.js";
import { request } from "../common/network.js";

export type TokenField = "token" | "appToken";

const TOKEN_ADVICE = {
  token: "Install the app again, and set `token` to the bot token (xoxb-…) from OAuth & Permissions.",
  appToken: "Set `appToken` to an app-level token (xapp-…) with connections:write, from Basic Information.",
};
const BAD_TOKEN =
  /^(invalid_auth|not_authed|account_inactive|token_(revoked|expired)|not_allowed_token_type|user_removed_from_team|team_disabled)$/;
const BAD_MARKUP = /^(invalid_blocks(_format)?|msg_(blocks_)?too_long|no_text)$/;
const NOT_DONE = /^(service_unavailable|rate_?limited|team_added_to_org|org_login_required)$/;
const PERHAPS_DONE = /^(internal_error|fatal_error|request_timeout|unknown_error)$/;

const nothing = () => {};

/** Slack's clients would print to the console, frames and addresses included. What matters comes back as errors. */
export const SILENT: Logger = {
  debug: nothing,
  info: nothing,
  warn: nothing,
  error: nothing,
  setLevel: nothing,
  setName: nothing,
  getLevel: () => LogLevel.ERROR,
};

/** Left to itself, a client retries for half an hour and cannot be cancelled. */
export const clientOptions = (apiUrl: string, signal: AbortSignal) =>
  ({
    slackApiUrl: apiUrl,
    retryConfig: { retries: 0 },
    rejectRateLimitedCalls: true,
    fetch: (url, init) => request(url, { ...init, signal }),
  }) satisfies WebClientOptions;

/** Slack's Web API under one token. */
export class Web {
  constructor(
    private readonly token: string,
    private readonly field: TokenField,
    private readonly apiUrl: string,
  ) {}

  /** A client takes its signal only when it is made, so each call gets one. */
  async call<Result>(signal: AbortSignal, use: (client: WebClient) => Promise<Result>): Promise<Result> {
    try {
      return await use(new WebClient(this.token, { ...clientOptions(this.apiUrl, signal), logger: SILENT }));
    } catch (error) {
      throw classify(error, this.field);
    }
  }
}

export function classify(error: unknown, field: TokenField): PlatformError {
  if (error instanceof WebAPIRateLimitedError) {
    return new PlatformError("passing", "Slack asked for a pause.", { retryAfter: error.retryAfter * 1000 });
  }
  if (error instanceof WebAPIHTTPError) return serverError("Slack", error.statusCode);
  if (!(error instanceof WebAPIPlatformError)) return networkError("Slack", error);
  const code = String(error.data.error);
  // A page from a proxy arrives here too, whole.
  if (!/^\w+$/.test(code)) return new PlatformError("uncertain", "Slack's answer could not be read.");
  if (BAD_TOKEN.test(code) || (code === "missing_scope" && field === "appToken")) return refusedToken(field, code);
  if (code === "missing_scope") {
    const scope = "needed" in error.data ? `the scope ${error.data.needed}` : "a scope";
    return new PlatformError("rejected", `The Slack app lacks ${scope}. Add it, and install the app again.`);
  }
  const message = `Slack refused the call: ${code}.`;
  if (BAD_MARKUP.test(code)) return new PlatformError("markup", message);
  if (NOT_DONE.test(code)) return new PlatformError("passing", message);
  return new PlatformError(PERHAPS_DONE.test(code) ? "uncertain" : "rejected", message);
}

export const refusedToken = (field: TokenField, code: string) =>
  new PlatformError("final", `Slack refused \`${field}\` (${code}). ${TOKEN_ADVICE[field]}`);
