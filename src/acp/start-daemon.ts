// A process of its own, which `daemon.ts` runs. It starts a daemon, and prints why that failed.
import { messageOf } from "../../machines/errors.js";
import { autostart } from "../cli/daemon/autostart.js";

await autostart().catch((error) => process.stdout.write(messageOf(error)));
