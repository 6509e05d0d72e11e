// Three agents get the same task, each in a worktree of its own, and a person picks the winner.
// It needs a git repository, the agents `claude`, `codex` and `gemini` or three others, and `access = "edit"`.
import { type StepError, steps } from "holdfast/workflow";
import { assign, setup } from "xstate";
import { z } from "zod";

const Input = z.object({
  task: z.string().min(1),
  agents: z.tuple([z.string(), z.string(), z.string()]).default(["claude", "codex", "gemini"]),
});

type Place = 0 | 1 | 2;

interface Entry {
  agent: string;
  session: string;
  answer: string;
}

interface Context extends z.output<typeof Input> {
  entries: Entry[];
  failures: string[];
  winner?: Entry | undefined;
}

const contest = setup({
  types: {
    input: {} as z.input<typeof Input>,
    context: {} as Context,
    output: {} as { winner?: string; session?: string; next?: string; failures: string[] },
  },
  actors: steps,
  guards: { hasEntries: ({ context }) => context.entries.length > 0 },
});

/** One agent's attempt. One that fails leaves the others in the contest. */
const attempt = (place: Place) =>
  contest.createStateConfig({
    initial: "working",
    states: {
      working: {
        invoke: {
          id: `attempt-${place + 1}`,
          src: "prompt",
          input: ({ context: { agents, task } }) => ({
            session: `entry-${place + 1}`,
            agent: agents[place],
            worktree: true,
            text: task,
          }),
          onDone: {
            target: "over",
            actions: assign({
              entries: ({ context: { agents, entries }, event: { output } }) => [
                ...entries,
                { agent: agents[place], session: output.session, answer: output.answer },
              ],
            }),
          },
          onError: {
            target: "over",
            actions: assign({
              failures: ({ context: { agents, failures }, event }) => [
                ...failures,
                `${agents[place]}: ${(event.error as StepError).message}`,
              ],
            }),
          },
        },
      },
      over: { type: "final" },
    },
  });

export default contest.createMachine({
  id: "contest",
  context: ({ input }) => ({ ...Input.parse(input), entries: [], failures: [] }),
  // Each worktree that holds changes outlives the run, so no entry is lost.
  output: ({ context: { winner, failures } }) => ({
    ...(winner && { winner: winner.agent, session: winner.session, next: `holdfast merge ${winner.session}` }),
    failures,
  }),
  initial: "competing",
  states: {
    competing: {
      type: "parallel",
      states: { first: attempt(0), second: attempt(1), third: attempt(2) },
      onDone: [{ guard: "hasEntries", target: "choosing" }, { target: "undecided" }],
    },
    choosing: {
      invoke: {
        id: "choose",
        src: "question",
        input: ({ context: { entries } }) => ({
          message: "Which entry wins? `holdfast diff NAME` shows what each has changed.",
          fields: [
            {
              name: "winner",
              choices: entries
                .toSorted((one, other) => one.session.localeCompare(other.session))
                .map(({ agent, session, answer }) => ({
                  value: session,
                  label: `${agent} (${session})`,
                  description: answer.slice(0, 300),
                })),
            },
          ],
        }),
        onDone: {
          target: "decided",
          actions: assign({
            winner: ({ context, event }) =>
              context.entries.find(({ session }) => session === event.output.values.winner),
          }),
        },
        onError: "undecided",
      },
    },
    decided: { type: "final" },
    undecided: { type: "final" },
  },
});
