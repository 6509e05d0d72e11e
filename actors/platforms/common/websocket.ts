import { HttpsProxyAgent } from "https-proxy-agent";
import WebSocket from "ws";
import { proxyFor } from "../../../machines/platforms/proxy.js";

/** A WebSocket, through the environment's proxy if it names one. */
export function openWebSocket(url: URL, headers?: Record<string, string>): WebSocket {
  const proxy = proxyFor(url, process.env);
  if (!proxy) return new WebSocket(url, { headers });
  const closed = new AbortController();
  const agent = new HttpsProxyAgent(proxy, { signal: closed.signal });
  const socket = new WebSocket(url, {
    headers,
    agent,
    finishRequest(request) {
      // The agent would pass a proxy's 403 on as the platform's own, which means a bad key.
      request.once("proxyConnect", ({ statusCode }: { statusCode: number }) => {
        if (statusCode !== 200) request.emit("error", new Error(`the proxy answered with status ${statusCode}`));
      });
      request.end();
    },
  });
  return socket.once("close", () => closed.abort());
}
