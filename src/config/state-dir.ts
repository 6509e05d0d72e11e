export { stateDirectory } from "../../actors/state-directories.js";
