export { Cluster } from "./cluster.js";
export { Leader } from "./leader.js";
export { ClusterNode } from "./node.js";
