import { execFileSync, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { EventEmitter, on, once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Readable, Writable } from "node:stream";
import { setImmediate as tick } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { client, ndJsonStream } from "@agentclientprotocol/sdk";
import sharp from "sharp";
import { assign, setup } from "xstate";
import { createSystem } from "#dist/src/index.js";
import { findSocket } from "#dist/src/server/socket.js";
import { steps } from "#dist/src/workflow.js";
import { MemoryPlatform } from "../../chat/memory.js";
import { httpClient, readEvents } from "../../server/http.js";
import { configure, HOLDFAST, runIn } from "../daemon.js";
import { scratch } from "../section.js";
import { seed } from "../seed.js";
import { code, testOutput } from "./samples.mjs";

const AGENT = fileURLToPath(new URL("agent.mjs", import.meta.url));
export const NOTICES = "direct-notices";

/** Prompts `rounds` times, and keeps each answer. */
const review = setup({ actors: steps }).createMachine({
  context: ({ input }) => ({ rounds: Number(input.task), answers: [] }),
  initial: "working",
  states: {
    working: {
      invoke: {
        src: "prompt",
        input: { session: "author", text: "work 1" },
        onDone: {
          target: "deciding",
          actions: assign({ answers: ({ context, event }) => [...context.answers, event.output.answer] }),
        },
      },
    },
    deciding: {
      always: [{ guard: ({ context }) => context.answers.length < context.rounds, target: "working" }, "done"],
    },
    done: { type: "final" },
  },
});

/** An agent without a process, so that many sessions can wait for a person. */
async function* asker({ ask }) {
  await ask({ title: "Run the tests", kind: "execute", command: "npm test" });
  yield "Finished.";
}

export const git = (cwd: string, ...args: string[]) =>
  execFileSync("git", ["-c", "user.name=Bench", "-c", "user.email=bench@example.invalid", ...args], { cwd });

function repository(files: number) {
  const cwd = scratch();
  mkdirSync(join(cwd, "src"));
  for (let file = 0; file < files; file++) writeFileSync(join(cwd, `src/file${file}.ts`), `// ${file}\n${code(80)}`);
  for (const step of ["init -q", "add .", "-c gc.auto=0 commit -qm first", "repack -adq"]) git(cwd, ...step.split(" "));
  return cwd;
}

/** A build's log, an archive, and a picture that does not compress. */
async function attachments(scale: number) {
  const [width, height] = [Math.round(400 * Math.sqrt(scale)), Math.round(250 * Math.sqrt(scale))];
  const picture = sharp(randomBytes(width * height * 3), { raw: { width, height, channels: 3 } });
  const folder = scratch();
  return [
    { name: "build.log", mimeType: "text/plain", data: Buffer.from(testOutput(1000 * scale)) },
    { name: "code.zip", mimeType: "application/zip", data: randomBytes(1_000_000 * scale) },
    { name: "screen.png", mimeType: "image/png", data: await picture.png().toBuffer() },
  ].map((file) => {
    writeFileSync(join(folder, file.name), file.data);
    return { ...file, path: join(folder, file.name) };
  });
}

function phone() {
  const platform = new MemoryPlatform(Date);
  const posts = new EventEmitter();
  const { adapter } = platform;
  const heard =
    (call) =>
    async (to, ...rest) => {
      const id = await call(to, ...rest);
      posts.emit(
        to.chat,
        rest.find((argument) => typeof argument === "object"),
      );
      return id;
    };
  Object.assign(adapter, { send: heard(adapter.send), edit: heard(adapter.edit), upload: heard(async () => "file") });
  adapter.traits.uploadLimit = 50_000_000;

  /** Does `act`, and resolves with the first post in the chat after it that is wanted. */
  async function until(chat: string, isWanted: RegExp | ((post) => unknown), act: () => unknown) {
    const stream = on(posts, chat);
    await act();
    for await (const [post] of stream) {
      if (isWanted instanceof RegExp ? isWanted.test(post.text) : isWanted(post)) return post;
      if (/^⚠️/.test(post.text)) throw new Error(post.text);
    }
  }
  const say = (chat: string, text: string, isWanted = /./, files = []) =>
    until(chat, isWanted, () => platform.say({ chat, from: "owner", text, files }));
  return { platform, until, say };
}

/** `holdfast acp`, as an editor starts it. Each question is emitted on `asked`, with the function that answers it. */
async function openEditor(child) {
  const asked = new EventEmitter();
  const ask = ({ params }) => new Promise((reply) => asked.emit(params.sessionId, reply, params));
  const { agent } = client({ name: "editor" })
    .onNotification("session/update", () => {})
    .onRequest("session/request_permission", ask)
    .onRequest("elicitation/create", ask)
    .connect(ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout)));
  await agent.request("initialize", { protocolVersion: 1, clientCapabilities: { elicitation: { form: {} } } });
  return { pid: child.pid, asked, request: (method: string, params: object) => agent.request(method, params) };
}

/** A host with every interface open, a repository, and other sessions in its store. It has the daemon's `handover`. */
export async function openDesk(scale: number) {
  const home = scratch();
  const cwd = repository(300 * scale);
  await seed(home, 200 * scale, 1);
  const chat = phone();
  const coder = { command: process.execPath, args: [AGENT, String(20 * scale)] };
  configure(home, { agents: { coder } });
  const options = {
    stateDir: home,
    defaultAgent: "coder",
    agents: { coder, asker: { run: asker } },
    platforms: { phone: { adapter: chat.platform.adapter, owners: ["owner"], cwd } },
    workflows: { review: { machine: review, maxPrompts: 1000 } },
    timeouts: { handover: "5m" },
  };
  const env = { PATH: process.env.PATH, HOME: home, HOLDFAST_HOME: home };
  const start = (...args: string[]) => spawn(process.execPath, [HOLDFAST, ...args], { cwd, env });
  const socket = httpClient(() => findSocket(home));
  let count = 0;

  const desk = {
    ...{ scale, home, cwd, chat, env, options },
    files: await attachments(scale),
    system: undefined,
    editor: undefined,
    async start() {
      desk.system = await createSystem(options);
      await desk.system.listen();
      while (chat.platform.listeners() === 0) await tick();
      return desk.system;
    },
    newName: () => `job${count++}`,
    open: (settings = {}) => desk.system.session(desk.newName(), { cwd, ...settings }),

    /** Resolves with the JSON or the bytes of the answer. */
    async http(method: string, path: string, body?: object) {
      const response = await socket.open(method, path, body);
      const bytes = Buffer.concat(await response.toArray());
      if (response.statusCode >= 400) throw new Error(`${path}: ${bytes}`);
      return response.headers["content-type"]?.includes("json") ? JSON.parse(bytes) : bytes;
    },
    /** Resolves with the stream's first event of that type. */
    async stream(method: string, path: string, body: object | undefined, until: string) {
      const response = await socket.open(method, path, body, { accept: "text/event-stream" });
      const last = (await readEvents(response, ({ type }) => type === until)).at(-1);
      if (last?.type !== until) throw new Error(`${path} ended without ${until}.`);
      return last;
    },

    holdfast: (...args: string[]) => runIn(home, HOLDFAST, ...args),
    /** For a command that does not end: stops it once it has printed `wanted` that many times. */
    async holdfastUntil(wanted: string, times: number, ...args: string[]) {
      const child = start(...args);
      child.stdin.end();
      let [rest, left] = ["", times];
      const read = (chunk) => {
        const parts = (rest + chunk).split(wanted);
        rest = parts.at(-1).slice(-wanted.length);
        left -= parts.length - 1;
        if (left <= 0) child.kill("SIGKILL");
      };
      for (const output of [child.stdout, child.stderr]) output.on("data", read);
      await once(child, "close");
      if (left > 0) throw new Error(`holdfast ${args.join(" ")} ended without "${wanted}".`);
    },
    async close() {
      editor.kill();
      await desk.system.close();
    },
  };
  await desk.start();
  const editor = start("acp");
  desk.editor = await openEditor(editor);
  return desk;
}

export type Desk = Awaited<ReturnType<typeof openDesk>>;
