import { loanMachine } from "./agent/loan.js";
import { poolReviewMachine } from "./agent/pool-review.js";
import { processMachine } from "./agent/process.js";
import { deliveryMachine } from "./chat/delivery.js";
import { inboxMachine } from "./chat/inbox.js";
import { messageMachine } from "./chat/message.js";
import { pollerMachine } from "./chat/poller.js";
import { leaderMachine } from "./cluster/leader.js";
import { nodeMachine } from "./cluster/lease.js";
import { moveMachine } from "./cluster/move.js";
import { delegationMachine } from "./delegation/delegation.js";
import { bandRoomMachine } from "./platforms/band/room.js";
import { bandSocketMachine } from "./platforms/band/socket.js";
import { gatewayMachine } from "./platforms/discord/gateway.js";
import { scheduledRunMachine } from "./schedule/run.js";
import { scheduleMachine } from "./schedule/schedule.js";
import { controlLaneMachine } from "./session/control-lane.js";
import { questionMachine } from "./session/questions.js";
import { runLoopMachine } from "./session/run-loop.js";
import { sessionMachine } from "./session/session.js";
import { sweeperMachine } from "./store/sweeper.js";
import { childMachine } from "./supervisor/child.js";
import { supervisorMachine } from "./supervisor/supervisor.js";
import { workflowRunMachine } from "./workflow/run.js";

/** Every chart, by its id. The model tests, the inspector and the drawings all read this list. */
export const machines = {
  supervisor: supervisorMachine,
  child: childMachine,
  session: sessionMachine,
  runLoop: runLoopMachine,
  controlLane: controlLaneMachine,
  question: questionMachine,
  process: processMachine,
  loan: loanMachine,
  poolReview: poolReviewMachine,
  sweeper: sweeperMachine,
  node: nodeMachine,
  leader: leaderMachine,
  move: moveMachine,
  poller: pollerMachine,
  inbox: inboxMachine,
  message: messageMachine,
  delivery: deliveryMachine,
  gateway: gatewayMachine,
  bandSocket: bandSocketMachine,
  bandRoom: bandRoomMachine,
  schedule: scheduleMachine,
  scheduledRun: scheduledRunMachine,
  workflowRun: workflowRunMachine,
  delegation: delegationMachine,
} as const;

export type MachineId = keyof typeof machines;
