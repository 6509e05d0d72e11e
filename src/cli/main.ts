#!/usr/bin/env node
import { useCompileCache } from "./compile-cache.js";

// Scripts run `send` again and again, it waits for `serve`, and a person waits for a screen's first frame.
// The build makes a bundle of each.
const command = process.argv[2];
if (command === "send" || command === "serve") useCompileCache();
if (command === "send") await import("./entries/send.js");
else if (command === "serve") await import("./entries/serve.js");
else if (command === "chat" || (command === undefined && (await import("./output.js")).isAtTerminal()))
  await import("./entries/terminal.js");
else await import("./entries/others.js");
