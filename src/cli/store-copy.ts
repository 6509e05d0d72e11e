import { nodeName, revealUrl } from "../../actors/cluster/identity.js";
import { Secrets } from "../../actors/secrets.js";
import { stateDirectory } from "../../actors/state-directories.js";
import { type CopyProgress, copyStore } from "../../actors/store/copy.js";
import { HoldfastError } from "../../machines/errors.js";
import { parse } from "../../machines/values.js";
import { configFile, loadConfiguration } from "../config/file.js";
import { Options } from "../config/options.js";
import { type JsonFlag, note, print } from "./output.js";

const REPORT_EVERY = 1000;

export async function storeCopy(flags: JsonFlag): Promise<void> {
  const stateDir = stateDirectory();
  const file = configFile(stateDir);
  const { store } = parse(Options, loadConfiguration(stateDir).options, file, "invalid_options");
  if (store.url === undefined)
    throw new HoldfastError("invalid_options", `${file}: store.url: set it to the PostgreSQL database to copy into.`);
  const node = nodeName(store);
  let reportedAt = 0;
  function report({ table, copied, total }: CopyProgress) {
    if (copied < total && Date.now() - reportedAt < REPORT_EVERY) return;
    reportedAt = Date.now();
    note(`${table}: ${copied} of ${total} rows`);
  }
  const tables = await copyStore({ stateDir, url: revealUrl(store, new Secrets()), node }, report);
  const rows = tables.reduce((sum, { copied }) => sum + copied, 0);
  await print(
    flags,
    { node, tables },
    () =>
      `Copied ${rows} rows. The sessions' home is ${node}; \`holdfast serve\` takes them up. The SQLite file is kept as holdfast.db.copied.`,
  );
}
