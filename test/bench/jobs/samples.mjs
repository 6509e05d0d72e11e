// Text as agents and their tools write it.

export const lines = (count, line) => Array.from({ length: count }, (_, at) => line(at));

export const code = (count, word = "value") =>
  lines(count, (at) => `export const ${at % 5 ? "item" : word}${at} = await load("key-${at}", { retries: 3 });\n`).join(
    "",
  );

export const testOutput = (count) => lines(count, (at) => ` ✓ test/part${at}.test.ts (12 tests) ${at}ms\n`).join("");

/** About 400 characters of Markdown for each paragraph. */
export const prose = (paragraphs) =>
  lines(
    paragraphs,
    (at) => `### Change ${at + 1}

The **parser** in \`src/file${at}.ts\` read the header twice — once too early. It now keeps the first result.

- Empty input gives a clear error.
- A file with a byte order mark opens.

\`\`\`ts
${code(3)}\`\`\`

`,
  ).join("");
