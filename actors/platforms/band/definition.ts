import { definePlatform } from "../../../machines/chat/definition.js";
import { BandOptions } from "../../../machines/platforms/band/options.js";
import { readToken } from "../common/token.js";

export const band = definePlatform({
  type: "band",
  options: BandOptions.shape,
  setup: {
    title: "Band",
    steps: [
      "At https://app.band.ai, create an external agent, and copy its API key and its UUID.",
      "Add the agent to a room.",
    ],
    fields: [
      { option: "token", label: "Agent API key", env: "BAND_API_KEY" },
      { option: "agentId", label: "Agent UUID" },
    ],
    chatHint: "Give the id of a room that the agent is in.",
    senderHint: "`holdfast doctor` prints the id of the agent's owner, and the log names the id of a refused sender.",
  },
  async create({ token, ...options }, reveal) {
    const { BandAdapter } = await import("./adapter.js");
    return new BandAdapter(readToken(token, "token", reveal), options);
  },
});
