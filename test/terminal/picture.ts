// `npm run pictures` draws docs/terminal.png: both screens as they really run, with scripted agents.
import { mkdirSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { configure, HOLDFAST, runIn } from "../bench/daemon.js";
import { launch } from "../browser/chromium.js";
import { fakeAgent } from "../fakes/faulty-agent.js";
import { seedFamily } from "./family.js";
import { openTerminal } from "./pty.js";
import { askToRun, END, output, plan, tool } from "./steps.js";

const PICTURE = fileURLToPath(new URL("../../docs/terminal.png", import.meta.url));
const SIZE = { columns: 80, rows: 30 };
const PALETTE = ["#1b1e26", "#f2777a", "#99cc99", "#ffcc66", "#7aa6da", "#cc99cc", "#66cccc", "#dde1e8"];

const home = realpathSync(mkdtempSync(join(tmpdir(), "holdfast-picture-")));
/** Sessions that work in one directory would be warned of each other. */
const folderOf = (name: string) => join(home, { checkout: "shop", release: "sdk", docs: "site" }[name] ?? "backend");
const cwd = folderOf("checkout");

const titled = (title: string) => ({ update: { sessionUpdate: "session_info_update", title } });
const running = (title: string) => [
  tool("last", { title, kind: "execute", status: "in_progress" }),
  { wait: "cancel" },
];
const edit = {
  type: "diff",
  path: join(cwd, "src/cart.ts"),
  oldText: "  return Math.round(net * (1 + rate) * 100) / 100;\n",
  newText: "  const cents = Math.round(net * 100);\n  return (cents + Math.round(cents * rate)) / 100;\n",
};
const failure = "FAIL  cart.test.ts > adds tax\n  expected 1.27, got 1.26\nTests  1 failed | 41 passed";

/** By session: its prompt, and what its agent does. */
const WORK = {
  checkout: [
    "Totals are sometimes a cent off. Find out why, and fix it.",
    titled("Totals a cent off"),
    tool("test", { title: "npm test -- cart", kind: "execute", status: "failed", content: output(failure) }),
    { say: "`withTax` rounds a **floating-point** product. I will count in cents." },
    tool("edit", { title: "Edit src/cart.ts", kind: "edit", status: "completed", content: [edit] }),
    plan({ "Reproduce it": "completed", "Count in cents": "completed", "Run all the tests": "in_progress" }),
    ...running("npm test"),
  ],
  release: [
    "Prepare version 2.4.0.",
    titled("Release 2.4.0"),
    tool("notes", { title: "Edit CHANGELOG.md", kind: "edit", status: "completed" }),
    tool("build", { title: "npm run build", kind: "execute", status: "completed", content: output("Built in 3.1s") }),
    { say: "The changelog and the build are ready. That leaves the tag." },
    askToRun("git push origin v2.4.0"),
  ],
  upgrade: ["Upgrade the dependencies.", titled("Upgrade the dependencies"), { say: "Two helpers are at it." }, END],
  "upgrade.api": ["Move the API on.", ...running("npm run typecheck")],
  "upgrade.web": ["Bring the site up to date.", titled("The site's packages"), { say: "Done." }, END],
  docs: ["Document the coupons.", titled("A guide to coupons"), { say: "Done." }, END],
};

for (const name of Object.keys(WORK)) mkdirSync(folderOf(name), { recursive: true });
const script = Object.values(WORK).map(([prompt, ...steps]) => [`session/prompt ${`${prompt}`.split(" ")[0]}`, steps]);
const agent = fakeAgent(home, Object.fromEntries(script));
configure(home, {
  agents: { coder: { ...agent.options, access: "ask" } },

  timeouts: { handover: 0, drain: 0 },
});
await seedFamily(
  home,
  { agent: "coder", cwd: folderOf("upgrade") },
  { upgrade: undefined, "upgrade.api": "upgrade", "upgrade.web": "upgrade" },
);

function htmlOf({ emulator }, title: string): string {
  const cell = (at) => {
    const style = [
      at.isFgPalette() && `color:${PALETTE[at.getFgColor() % 8]}`,
      at.isBold() && "font-weight:bold",
      at.isDim() && "opacity:.55",
      at.isInverse() && `background:${PALETTE[7]}`,
    ];
    return `<span style="${style.filter(Boolean).join(";")}">&#${at.getCode() || 32};</span>`;
  };
  const lines = Array.from({ length: SIZE.rows }, (_, row) => emulator.buffer.active.getLine(row));
  const drawn = lines.map((line) =>
    Array.from({ length: SIZE.columns }, (_, column) => cell(line.getCell(column))).join(""),
  );
  return `<section><h1>${title}</h1><pre>${drawn.join("\n")}</pre></section>`;
}

const STYLE = `
  body { margin: 0; display: flex; gap: 12px; width: max-content; color: ${PALETTE[7]} }
  section { background: ${PALETTE[0]}; border-radius: 8px; overflow: hidden }
  h1, pre { margin: 0; padding: 8px 12px; font: 13px/15px "DejaVu Sans Mono", monospace }
  h1 { background: #2c313d; text-align: center }
  span { display: inline-block; width: 1ch }`;

const env = { PATH: process.env.PATH, HOME: home, HOLDFAST_HOME: home };
const open = (...args: string[]) => openTerminal([process.execPath, HOLDFAST, ...args], { cwd, env, ...SIZE });
const screens = [];
const browser = await launch();
try {
  for (const [name, [prompt]] of Object.entries(WORK))
    await runIn(home, HOLDFAST, "send", name, "--cwd", folderOf(name), "--no-wait", `${prompt}`);
  const [board, chat] = [open(), open("chat", "checkout")];
  screens.push(board, chat);
  await chat.shows("release needs you");
  chat.type("Then check the refunds too.\r", "And add a test for a rate of zero");
  await chat.shows(/queued: Then.*rate of zero/s);
  await board.shows(/1 queued.*npm run typecheck.*A guide to coupons.*\$ git push/s);
  const page = await browser.newPage({ deviceScaleFactor: 1.5 });
  await page.setContent(
    `<!doctype html><style>${STYLE}</style>${htmlOf(board, "holdfast")}${htmlOf(chat, "holdfast chat checkout")}`,
  );
  await page.locator("body").screenshot({ path: PICTURE, omitBackground: true });
} finally {
  await Promise.all([browser, ...screens].map((each) => each.close()));
  await runIn(home, HOLDFAST, "shutdown");
  rmSync(home, { recursive: true, force: true });
}
