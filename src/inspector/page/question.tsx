import { useState } from "preact/hooks";
import type { Field, Value, Values } from "../../../machines/agent/form.js";
import { describeInput, valuesFromText } from "../../../machines/session/form-text.js";
import { choicesOf, type PermissionChoice } from "../../../machines/session/permission-options.js";
import type { OpenQuestion } from "../../../machines/session/question-events.js";
import { revealed } from "../../../machines/session/question-parts.js";
import type { SessionStatus } from "../../../machines/session/status.js";
import { post, route } from "./client.js";
import { Control } from "./control.js";
import type { RunAction } from "./hooks.js";
import { QuestionParts } from "./parts.js";

interface Props {
  /** The session's path. */
  session: string;
  run: RunAction;
  /** Stands for all the cards, since a change in one moves the others. */
  cards: string;
}

/** The open questions, and what was allowed for the session. */
export function Questions({ status, ...rest }: Omit<Props, "cards"> & { status: SessionStatus }) {
  const { questions, remembered = [] } = status;
  const props = { ...rest, cards: JSON.stringify([questions, remembered]) };
  return (
    <>
      {questions.map((question) => (
        <Card key={question.id} question={question} {...props} />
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
function Card({ session, question, run, cards }: Props & { question: OpenQuestion }) {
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
      {isForm ? (
        <div>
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
        </div>
      ) : (
        <div>
          <strong>{revealed(question.title)}</strong>
          <QuestionParts question={question} />
        </div>
      )}
      <div class="buttons">
        <input
          aria-label="Reason"
          placeholder="Why refuse?"
          value={reason}
          onInput={({ currentTarget }) => setReason(currentTarget.value)}
        />
        {isForm
          ? [
              button(question.url ? "Done" : "Answer", "answer", { values }, true),
              button("Decline", "deny", { reason }),
            ]
          : choicesOf(question).map(choose)}
      </div>
    </section>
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
