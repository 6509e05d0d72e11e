#!/usr/bin/env node
// Scripts run `send` again and again, and it waits for `serve`, so the build makes a bundle of each.
const command = process.argv[2];
if (command === "send") await import("./entries/send.js");
else if (command === "serve") await import("./entries/serve.js");
else await import("./entries/others.js");
