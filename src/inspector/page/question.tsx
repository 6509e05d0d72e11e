import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import type { Field, Value, Values } from "../../../machines/agent/form.js";
import type { Question } from "../../../machines/session/events.js";
import { describeInput, valuesFromText } from "../../../machines/session/form-text.js";
import { choicesOf, type PermissionChoice } from "../../../machines/session/permission-options.js";
import type { OpenQuestion } from "../../../machines/session/question-events.js";
import { partsOf, revealed } from "../../../machines/session/question-parts.js";
import type { SessionStatus } from "../../../machines/session/status.js";
import type { RunAction } from "./action.js";
import { post, route } from "./client.js";
import { Diff } from "./code.js";
import { Control } from "./control.js";

interface Props {
  /** The session's path. */
  session: string;
  run: RunAction;
  /** Stands for all the cards, since a change in one moves the others. */
  cards: string;
}

/** All that a question authorises, as text that cannot hide any of itself. */
export const QuestionParts = ({ question }: { question: Question }) => (
  <dl class="parts">
    {partsOf(question).map(({ name, text }) => (
      <div key={name}>
        <dt>{name}</dt>
        <dd>{name === "diff" ? <Diff text={text} /> : <pre>{text}</pre>}</dd>
      </div>
    ))}
  </dl>
);

type Asking = Pick<SessionStatus, "questions" | "childQuestions" | "remembered">;

/** The open questions, its descendants' too, and what was allowed for the session. `above` stands for whatever can move them. */
export function Questions({ status, above, ...rest }: Omit<Props, "cards"> & { status: Asking; above?: string }) {
  const { questions, childQuestions = [], remembered = [] } = status;
  const props = { ...rest, cards: JSON.stringify([questions, childQuestions, remembered, above]) };
  return (
    <>
      {questions.map((question) => (
        <Card key={question.id} question={question} {...props} />
      ))}
      {childQuestions.map(({ session: child, sessionId, ...question }) => (
        <Card key={question.id} {...props} {...{ question, child }} session={route`/v1/sessions/${sessionId}`} />
      ))}
      {remembered.length > 0 && (
        <details class="tool">
          <summary>Allowed for this session: {remembered.length}</summary>
          {remembered.map(({ id, subject }) => (
            <p key={id}>
              <code>{revealed(subject)}</code>{" "}
              <Control
                class="link"
                target={props.cards}
                onPress={() => rest.run(() => post(`${rest.session}/forget`, { id }))}
              >
                Take back
              </Control>
            </p>
          ))}
        </details>
      )}
    </>
  );
}

const labelOf = ({ label, type, option, remember }: PermissionChoice) =>
  type === "approve" && option === undefined && !remember ? "Approve" : revealed(label);

/** Shows all that would be authorised, and nothing in it can hide the rest. */
function Card({ session, question, child, run, cards }: Props & { question: OpenQuestion; child?: string }) {
  const [reason, setReason] = useState("");
  const [values, setValues] = useState<Partial<Values>>({});
  const button = (label: string, verb: string, body: object, isPrimary = false) => (
    <Control
      key={label + JSON.stringify(Object(body).option)}
      class={isPrimary ? "primary" : ""}
      target={cards}
      onPress={() => run(() => post(session + route`/questions/${question.id}/${verb}`, body))}
    >
      {label}
    </Control>
  );
  const choose = (choice: PermissionChoice) => {
    const { type, option, remember } = choice;
    const body = type === "deny" ? { option, reason } : { option, remember };
    return button(labelOf(choice), type, body, labelOf(choice) === "Approve");
  };
  const isForm = "fields" in question;
  return (
    <section class="question" aria-label={isForm ? "Question" : "Permission question"}>
      <Request>
        {child && <p class="aside">{revealed(child)} asks:</p>}
        {isForm ? (
          <>
            <strong class="message">{revealed(question.message)}</strong>
            {question.url && (
              <p>
                <a href={question.url} target="_blank" rel="noreferrer">
                  {revealed(question.url)}
                </a>
              </p>
            )}
            {question.fields.map((field) => (
              <Input
                key={field.name}
                field={field}
                value={values[field.name]}
                set={(value) => setValues({ ...values, [field.name]: value })}
              />
            ))}
          </>
        ) : (
          <>
            <strong>{revealed(question.title)}</strong>
            <QuestionParts question={question} />
          </>
        )}
      </Request>
      <div class="buttons">
        <input
          aria-label="Reason"
          placeholder="Why refuse?"
          value={reason}
          onInput={({ currentTarget }) => setReason(currentTarget.value)}
        />
        {isForm
          ? [
              button(
                question.url ? "Done" : question.fields.length > 0 ? "Answer" : "Accept",
                "answer",
                { values },
                true,
              ),
              button("Decline", "deny", { reason }),
            ]
          : choicesOf(question).map(choose)}
      </div>
    </section>
  );
}

/** A long request scrolls, so that its buttons stay in view, and says so until its end has been reached. */
function Request({ children }: { children: ComponentChildren }) {
  const [hasMore, setMore] = useState(false);
  const measure = (box: HTMLElement | null) =>
    void (box && setMore(box.scrollHeight - box.scrollTop > box.clientHeight + 2));
  return (
    <div>
      <div class="request" ref={measure} onScroll={({ currentTarget }) => measure(currentTarget)}>
        {children}
      </div>
      <p class="aside" hidden={!hasMore}>
        ↓ The request goes on. Scroll it to read the rest.
      </p>
    </div>
  );
}

const YES_OR_NO = [
  { value: true, label: "Yes", description: undefined },
  { value: false, label: "No", description: undefined },
];

function Input({ field, value, set }: { field: Field; value: Value | undefined; set(value: Value | undefined): void }) {
  const heading = revealed([field.label || field.name, field.description].filter(Boolean).join(": "));
  const choices = field.type === "boolean" ? YES_OR_NO : field.choices;
  const isList = field.type === "array";
  const chosen: unknown[] = [value ?? field.default ?? []].flat();
  const toggle = (choice: string | boolean) => {
    const others = chosen.filter((each) => each !== choice).map(String);
    if (isList) set(chosen.includes(choice) ? others : [...others, String(choice)]);
    else set(value === choice ? undefined : choice);
  };
  return (
    <fieldset>
      <legend>{heading}</legend>
      {choices?.map((choice) => (
        <label key={choice.value}>
          <input
            type={isList ? "checkbox" : "radio"}
            checked={chosen.includes(choice.value)}
            onClick={() => toggle(choice.value)}
          />{" "}
          {revealed([choice.label, choice.description].filter(Boolean).join(": "))}
        </label>
      )) ?? (
        <input
          aria-label={heading}
          type={field.secret ? "password" : "text"}
          autocomplete="off"
          placeholder={describeInput(field)}
          onInput={({ currentTarget: { value: text } }) =>
            set(text ? valuesFromText(field, text)[field.name] : undefined)
          }
        />
      )}
    </fieldset>
  );
}
