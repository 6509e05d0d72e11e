import { Agent, Dispatcher, ProxyAgent, type RequestInit, fetch as undiciFetch } from "undici";
import { proxyFor } from "../../../machines/platforms/proxy.js";

/** Sends each request, also a redirected one, directly or through the environment's proxy. */
export class EnvironmentDispatcher extends Dispatcher {
  readonly #agents = new Map<string | undefined, Dispatcher>();

  /** `cutOff` destroys every connection, also one that has become a WebSocket. */
  constructor(private readonly cutOff?: AbortSignal) {
    super();
  }

  override dispatch(options: Dispatcher.DispatchOptions, handler: Dispatcher.DispatchHandler): boolean {
    const uri = proxyFor(new URL(options.origin ?? ""), process.env)?.href;
    const connect = { signal: this.cutOff } as ProxyAgent.Options["proxyTls"];
    const agent = this.#agents.get(uri) ?? (uri ? new ProxyAgent({ uri, proxyTls: connect }) : new Agent({ connect }));
    this.#agents.set(uri, agent);
    return agent.dispatch(options, handler);
  }
}

const dispatcher = new EnvironmentDispatcher();

/** For every request to a platform. Each client library declares these options with types of its own. */
export const request = (url: string | URL, init: object) => undiciFetch(url, { ...(init as RequestInit), dispatcher });
