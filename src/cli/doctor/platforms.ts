import { statSync } from "node:fs";
import { createAdapter, type PlatformOptions } from "../../../actors/platforms/index.js";
import { Secrets } from "../../../actors/secrets.js";
import { CALL_DEADLINE } from "../../../machines/chat/delivery.js";
import type { Finding } from "../../../machines/chat/port.js";
import { messageOf } from "../../../machines/errors.js";
import type { Check } from "./check.js";

export const checkPlatforms: Check = async ({ options }) => {
  const secrets = new Secrets();
  const all = Object.entries(options.platforms).map(async ([name, platform]) => {
    const findings = [...(await askPlatform(name, platform, secrets)), ...checkOptions(name, platform)];
    return findings.map(({ ok, message }) => ({ subject: `platform ${name}`, ok, message: secrets.mask(message) }));
  });
  return (await Promise.all(all)).flat();
};

async function askPlatform(name: string, platform: PlatformOptions, secrets: Secrets): Promise<Finding[]> {
  try {
    const adapter = await createAdapter(name, platform, secrets);
    return (await adapter.check?.({ signal: AbortSignal.timeout(CALL_DEADLINE) })) ?? [];
  } catch (error) {
    return [{ ok: false, message: messageOf(error) }];
  }
}

function checkOptions(name: string, { allow, owners, projects, cwd }: PlatformOptions): Finding[] {
  const findings: Finding[] = [];
  if (allow.length + owners.length === 0) {
    const message = `It admits nobody. Write to the bot, and add the id that the log names to platforms.${name}.allow.`;
    findings.push({ ok: true, message });
  }
  if (allow.includes("*")) findings.push({ ok: true, message: "Anybody who can write to the bot can run its agent." });
  for (const [field, paths] of Object.entries({ cwd: cwd === undefined ? [] : [cwd], projects })) {
    for (const path of paths.filter((each) => !statSync(each, { throwIfNoEntry: false })?.isDirectory()))
      findings.push({
        ok: false,
        message: `${path} is not a directory; create it, or change platforms.${name}.${field}`,
      });
  }
  return findings;
}
