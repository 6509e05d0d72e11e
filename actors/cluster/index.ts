export { Cluster } from "./cluster.js";
export { Leader, Leader as Leadership } from "./leader.js";
export { ClusterNode } from "./node.js";
