// Draws one workflow's chart in a thread of the daemon. It is bundled, so that the package needs only ELK's minified part.
import { parentPort, workerData } from "node:worker_threads";
import { draw } from "./draw.js";
import { layOut } from "./layout.js";

parentPort?.postMessage(JSON.stringify({ root: workerData, ...draw(await layOut(workerData)) }));
