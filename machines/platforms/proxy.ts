import { PlatformError } from "../chat/port.js";

const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;

type Environment = Readonly<Record<string, string | undefined>>;

/** The proxy that the environment names for an address. Calls and sockets share this rule, which no library offers. */
export function proxyFor(target: URL, env: Environment): URL | undefined {
  const read = (name: string) => (env[name.toLowerCase()] || env[name])?.trim();
  const isSecure = target.protocol === "https:" || target.protocol === "wss:";
  const variable = isSecure && read("HTTPS_PROXY") ? "HTTPS_PROXY" : "HTTP_PROXY";
  const value = read(variable);
  const port = target.port || (isSecure ? "443" : "80");
  if (!value || isExempt(target.hostname, port, read("NO_PROXY") ?? "")) return undefined;
  const proxy = URL.parse(value.includes("://") ? value : `http://${value}`);
  // A proxy on another machine cannot reach a server on this one.
  if (LOOPBACK.test(target.hostname) && !LOOPBACK.test(proxy?.hostname ?? "")) return undefined;
  if (proxy?.protocol === "http:" || proxy?.protocol === "https:") return proxy;
  // The value is left out, since it can hold a password.
  const advice = `Correct it, or add ${target.hostname} to NO_PROXY.`;
  throw new PlatformError("final", `${variable} is not the address of an HTTP or HTTPS proxy. ${advice}`);
}

/** An entry covers a host with its subdomains, on one port or on all. */
function isExempt(hostname: string, port: string, list: string): boolean {
  return list.split(/[\s,]+/).some((entry) => {
    const host = entry.toLowerCase().replace(/^\*?\./, "");
    const names = [hostname, `${hostname}:${port}`, hostname.replace(/^\[|\]$/g, "")];
    return entry === "*" || (host !== "" && names.some((name) => name === host || name.endsWith(`.${host}`)));
  });
}
