import { hash, timingSafeEqual } from "node:crypto";
import type { Hono } from "hono";

/** Any port, so that a tunnel works. A rebound domain name cannot be one of these. */
const LOOPBACK_HOST = /^(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?$/i;

const HEADERS = {
  "content-security-policy": "default-src 'none'; frame-ancestors 'none'",
  "cache-control": "no-store",
  "referrer-policy": "no-referrer",
  "x-content-type-options": "nosniff",
  "cross-origin-resource-policy": "same-origin",
  "cross-origin-opener-policy": "same-origin",
};

const WITHOUT_TOKEN = `<!doctype html><html lang="en"><meta charset="utf-8"><title>Holdfast</title>
<meta name="viewport" content="width=device-width, initial-scale=1"><meta name="color-scheme" content="light dark">
<h1>This address needs its token</h1>
<p>The token is missing, or belongs to a daemon that has stopped.</p>
<p>Run <code>holdfast inspect</code> to open the inspector, or <code>holdfast inspect --print</code> for its whole address.</p>
</html>`;

const digest = (text: string) => hash("sha256", text, "buffer");
const refuse = (status: number, code: string, message: string) =>
  Response.json({ error: { code, message } }, { status });

/**
 * Checks Host, Origin and token before any route is chosen. There is no cookie, because a browser would
 * send it to every other port of this machine.
 */
export function guarded(token: string, serve: Hono["fetch"]): Hono["fetch"] {
  const expected = digest(token);

  function refusalOf({ headers, url }: Request) {
    const [host, origin] = [headers.get("host") ?? "", headers.get("origin")];
    if (!LOOPBACK_HOST.test(host)) {
      return refuse(403, "forbidden_host", "The inspector answers only as 127.0.0.1 or localhost.");
    }
    if (origin !== null && origin !== `http://${host}`) {
      return refuse(403, "forbidden_origin", "The inspector answers only its own page.");
    }
    const { pathname, searchParams } = new URL(url);
    // Opening the page is the one request that cannot carry a header.
    const inAddress = pathname === "/" ? searchParams.get("token") : undefined;
    const given = /^Bearer +(\S+)$/i.exec(headers.get("authorization") ?? "")?.[1] ?? inAddress ?? "";
    if (timingSafeEqual(digest(given), expected)) return undefined;
    const isBrowser = pathname === "/" && headers.get("accept")?.includes("text/html");
    const response = isBrowser
      ? new Response(WITHOUT_TOKEN, { status: 401, headers: { "content-type": "text/html; charset=utf-8" } })
      : refuse(401, "unauthorized", "The token is missing or wrong. `holdfast inspect` has the address.");
    response.headers.set("www-authenticate", "Bearer");
    return response;
  }

  return async (request, ...rest) => {
    const response = refusalOf(request) ?? (await serve(request, ...rest));
    for (const [name, value] of Object.entries(HEADERS)) {
      if (!response.headers.has(name)) response.headers.set(name, value);
    }
    return response;
  };
}
