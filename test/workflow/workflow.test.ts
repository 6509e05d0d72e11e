// One file, so that the system is loaded once.
import "./runner.cases.js";
import "./steps.cases.js";
import "./recovery.cases.js";
import "./kit.cases.js";
import "./actor-logic.cases.js";
import "./starters.cases.js";
