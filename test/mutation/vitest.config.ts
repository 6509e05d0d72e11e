import base from "../../vitest.config.js";

const { projects, execArgv, ...test } = base.test;

// Stryker runs tests in threads, which take no V8 flags, and each mutant needs freshly loaded modules.
export default { ...base, test: { ...test, include: projects.flatMap((project) => project.test.include) } };
