import { HttpsProxyAgent } from "https-proxy-agent";
import WebSocket from "ws";
import { proxyFor } from "../../../machines/platforms/proxy.js";

/** The library would pass a proxy's 403 on as the platform's own, which means a bad key. */
class Tunnel extends HttpsProxyAgent<string> {
  override async connect(...[request, options]: Parameters<HttpsProxyAgent<string>["connect"]>) {
    let status: number | undefined;
    request.once("proxyConnect", (response: { statusCode: number }) => {
      status = response.statusCode;
    });
    const socket = await super.connect(request, options);
    if (status !== 200) throw new Error(`the proxy answered with status ${status}`);
    return socket;
  }
}

/** A WebSocket, through the environment's proxy if it names one. */
export function openWebSocket(url: URL, headers?: Record<string, string>): WebSocket {
  const proxy = proxyFor(url, process.env);
  const closed = new AbortController();
  const agent = proxy && new Tunnel(proxy, { signal: closed.signal });
  return new WebSocket(url, { headers, agent }).once("close", () => closed.abort());
}
