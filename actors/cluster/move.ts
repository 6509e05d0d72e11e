import { randomUUID } from "node:crypto";
import { waitFor } from "xstate";
import { type Home, type MovePlan, moveMachine } from "../../machines/cluster/move.js";
import type { Moved } from "../../machines/cluster/options.js";
import { HoldfastError } from "../../machines/errors.js";
import { clusterReads, clusterWrites } from "../store/cluster.js";
import type { Store } from "../store/store.js";
import type { Scope } from "../supervisor/scope.js";
import type { Call } from "./calls.js";

/** What a move asks of the two nodes. */
export interface MoveCalls {
  handOver: Call<{ session: string; to: Home }, void>;
  receive: Call<string, Moved["conversation"]>;
}

/** Carries out a move, from any node. */
export async function move(scope: Scope, store: Store, calls: MoveCalls, plan: MovePlan): Promise<Moved> {
  const { id, from, to } = plan;
  const route = () => store.read(clusterReads.route(id));
  const actor = scope.spawn(moveMachine, {
    input: plan,
    name: `move:${randomUUID()}`,
    effects: {
      handOver: () => calls.handOver(from.home, { session: id, to }, plan.handOverDeadline),
      isHomeUp: async () => (await route())?.isUp !== false,
      seize: () => store.commit(...clusterWrites.seize(id, from.home, to)),
      hasArrived: async () => (await route())?.row.home === to.home,
      findConversation: () => calls.receive(to.home, id, plan.arrivalDeadline),
    },
  });
  const { context } = await waitFor(actor, (snapshot) => snapshot.matches("closed")).catch(() => {
    throw new HoldfastError("shutting_down", `Holdfast stopped during the move. See \`holdfast status ${plan.name}\`.`);
  });
  if (context.error) throw context.error;
  return { from: from.home, to: to.home, conversation: context.conversation };
}
