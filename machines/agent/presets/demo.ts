import type { Preset } from "./preset.js";

export const demo: Preset = {
  script: "#dist/actors/agent/demo/main.js",
  state: ["$HOLDFAST_DEMO_HOME|$XDG_CACHE_HOME/holdfast/demo"],
  inherits: ["HOLDFAST_DEMO_HOME"],
};
