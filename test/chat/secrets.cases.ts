import { expect, test } from "vitest";
import { Secrets } from "../../actors/secrets.js";
import { ECHO_AGENT } from "../cli/home.js";
import { chatting } from "./harness.js";

test("an agent's short credentials do not reach the chat, and ordinary text does", async () => {
  const env = { API_KEY: "hunter2", DB_PASSWORD: "admin", USE_AUTH: "true" };
  const agents = { echo: { command: process.execPath, args: [ECHO_AGENT], env } };
  const { tell } = await chatting({}, { agents });
  expect(await tell("It is true that admin has hunter2 and DB_PASSWORD=admin.", "It is")).toBe(
    "It is true that admin has [secret] and DB_PASSWORD=[secret].",
  );
});

test.each([
  ["s3cr3t", "try xs3cr3t, s3cr3t", "try x[secret], [secret]"],
  ["xKqPzW", "try xKqPzW", "try [secret]"],
  ["Monkey", "Monkey business: PASS=Monkey", "Monkey business: PASS=[secret]"],
  ["123456", 'port 123456, {"PASS":"123456"}', 'port 123456, {"PASS":"[secret]"}'],
  ["admin", "postgres://admin:admin@db/admin", "postgres://admin:[secret]@db/admin"],
  ["a$&", "Bearer a$& and PASS: 'a$&'", "Bearer [secret] and PASS: '[secret]'"],
  ["1", "1 + 1, PASS = 1", "1 + 1, PASS = [secret]"],
  ["", "PASS=x", "PASS=x"],
])("the credential %j is masked in %j, however a stream cuts it", (value, text, masked) => {
  const secrets = new Secrets();
  secrets.remember(value, "PASS");
  for (let cut = 0; cut <= text.length; cut++) {
    const safe = secrets.safeLength(text.slice(0, cut));
    expect(secrets.mask(text.slice(0, safe)) + secrets.mask(text.slice(safe))).toBe(masked);
  }
});

test("a short value that is not known to be a credential is left alone", () => {
  const secrets = new Secrets();
  expect(secrets.mask(`Use ${secrets.reveal("gpt-5.1", "MODEL")}`)).toBe("Use gpt-5.1");
});

test("a chat's and a sender's id stay as they are when an agent's variable holds them", async () => {
  const [owner, thread] = ["1234567890", "topic-12345"];
  const agents = { echo: { command: process.execPath, args: [ECHO_AGENT], env: { A_KEY: owner, B_KEY: thread } } };
  const { trial } = await chatting({ allow: [owner] }, { agents });
  const chat = { chat: `direct${owner}`, thread };
  for (const word of ["first", "second"]) {
    await trial.say(chat, `${word} from ${owner}`, { from: owner });
    expect(await trial.sees(chat, `${word} from [secret]`)).toMatchObject({ thread });
  }
});
