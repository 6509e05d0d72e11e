import "./preparing.cases.js";
import "./merging.cases.js";
import "./closing.cases.js";
import "./clients.cases.js";
