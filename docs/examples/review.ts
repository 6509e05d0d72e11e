// One agent implements a task, the tests run, and another agent reviews. What either finds goes back to the first.
// It needs the agents `coder` and `reviewer`, and `access = "edit"`.
import { type StepError, steps } from "holdfast/workflow";
import { assign, setup } from "xstate";
import { z } from "zod";

const Input = z.object({
  task: z.string().min(1),
  test: z.string().default("npm test"),
  rounds: z.coerce.number().int().positive().default(3),
});

const Review = z.object({ approved: z.boolean(), comments: z.string() });
const reviewIn = ({ value }: { value?: unknown }) => Review.parse(value);

interface Context extends z.output<typeof Input> {
  round: number;
  /** What the coder is told next. */
  request: string;
  approved: boolean;
}

export default setup({
  types: {
    input: {} as z.input<typeof Input>,
    context: {} as Context,
    output: {} as { approved: boolean; rounds: number; open?: string },
  },
  actors: steps,
  guards: {
    isApproved: (_, review: z.output<typeof Review>) => review.approved,
    hasRoundsLeft: ({ context }) => context.round < context.rounds,
  },
  actions: { request: assign((_, request: string) => ({ request })) },
}).createMachine({
  id: "review",
  context: ({ input }) => ({ ...Input.parse(input), round: 0, request: input.task, approved: false }),
  output: ({ context: { approved, round, request } }) => ({
    approved,
    rounds: round,
    ...(!approved && { open: request }),
  }),
  initial: "implementing",
  states: {
    implementing: {
      entry: assign({ round: ({ context }) => context.round + 1 }),
      // Without `onError`, a failed turn fails the run, and `holdfast workflow retry` takes it on from here.
      invoke: {
        id: "implement",
        src: "prompt",
        input: ({ context }) => ({ session: "author", agent: "coder", text: context.request }),
        onDone: "testing",
      },
    },
    testing: {
      invoke: {
        id: "test",
        src: "command",
        input: ({ context }) => ({ command: context.test, session: "author", repeatable: true }),
        onDone: "reviewing",
        onError: {
          target: "rejected",
          actions: {
            type: "request",
            params: ({ event }) => {
              const { output, message } = event.error as StepError;
              return `The tests fail. Fix the cause.\n\n${output || message}`;
            },
          },
        },
      },
    },
    reviewing: {
      invoke: {
        id: "review",
        src: "prompt",
        input: ({ context }) => ({
          agent: "reviewer",
          access: "read-only",
          allowCommands: ["git diff", "git status"],
          text: `Review the uncommitted changes in this directory. The tests pass. The task was:\n\n${context.task}`,
          schema: Review,
        }),
        onDone: [
          { guard: { type: "isApproved", params: ({ event }) => reviewIn(event.output) }, target: "approved" },
          {
            target: "rejected",
            actions: {
              type: "request",
              params: ({ event }) => `A reviewer asks for changes:\n\n${reviewIn(event.output).comments}`,
            },
          },
        ],
      },
    },
    rejected: { always: [{ guard: "hasRoundsLeft", target: "implementing" }, { target: "givenUp" }] },
    approved: { type: "final", entry: assign({ approved: true }) },
    givenUp: { type: "final" },
  },
});
