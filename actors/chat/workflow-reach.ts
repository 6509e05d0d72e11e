import { hash } from "node:crypto";
import type { PlatformContext } from "./context.js";
import type { Router } from "./routing.js";
import type { StoredMessage } from "./stored-message.js";
import type { WorkflowReach } from "./workflow-command.js";

/** An owner reaches every workflow and run. Any other sender reaches the platform's `workflows`, and this chat's runs of them. */
export async function reachOfSender(
  { name: platform, options, core }: PlatformContext,
  router: Router,
  message: StoredMessage,
): Promise<WorkflowReach> {
  const { isOwner, caller, address } = router;
  const workflows = await core.workflows;
  const isOffered = (workflow: string) => options.workflows.includes(workflow);
  return {
    ...{ workflows, caller, names: isOwner ? await workflows.names() : options.workflows },
    includes: ({ workflow, starter }) =>
      isOwner ||
      (starter?.kind === "chat" &&
        !starter.isForOwners &&
        isOffered(workflow) &&
        starter.chat?.platform === platform &&
        starter.chat.chat === address.chat),
    async place(workflow) {
      const status = await (await router.find(await router.route(), message))?.status();
      // An owner may have brought a session here that the chat's other senders cannot use.
      const isShared = !status || status.origin === "chat" || Object.hasOwn(core.options().sessions, status.name);
      const digest = hash("sha256", message.turnId).slice(0, 10);
      return {
        id: `${[...workflow].slice(0, 60).join("")}-${digest}`,
        cwd: status?.cwd ?? options.cwd,
        starter: { kind: "chat", chat: { platform, ...address }, isForOwners: !isOffered(workflow) || !isShared },
      };
    },
  };
}
