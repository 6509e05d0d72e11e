import { once } from "node:events";
import { createServer } from "node:http";
import { connect } from "node:net";

/** An HTTP proxy on loopback that tunnels with CONNECT, to loopback only. */
export class FakeProxy {
  /** The first line of each thing that a client sent. */
  traffic = "";
  /** Gives a status with which to refuse a tunnel, or nothing. */
  refuses = (_target): number | undefined => undefined;
  #sockets = new Set();
  #server = createServer().on("connect", (request, client) => this.#tunnel(request, client));

  static async start() {
    const proxy = new FakeProxy();
    await once(proxy.#server.listen(0, "127.0.0.1"), "listening");
    proxy.url = `http://ada:p%40ss@127.0.0.1:${proxy.#server.address().port}`;
    return proxy;
  }

  close() {
    for (const socket of this.#sockets) socket.destroy();
    this.#server.close();
  }

  #tunnel({ url, headers }, client) {
    this.#sockets.add(client.on("error", () => {}));
    const [host, port] = url.split(":");
    const isKnown = headers["proxy-authorization"] === `Basic ${btoa("ada:p@ss")}`;
    const status = host !== "127.0.0.1" ? 403 : isKnown ? this.refuses(url) : 407;
    if (status) return client.end(`HTTP/1.1 ${status} Refused\r\ncontent-length: 0\r\n\r\n`);
    const server = connect(Number(port), host, () => {
      client.write("HTTP/1.1 200 Connection established\r\n\r\n");
      client.on("data", (data) => (this.traffic += `${String(data).split("\r\n")[0]}\n`));
      client.pipe(server).pipe(client);
    });
    this.#sockets.add(server.on("error", () => client.destroy()));
    client.on("close", () => server.destroy());
  }
}
