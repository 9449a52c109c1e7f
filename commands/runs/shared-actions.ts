// What other features' menus can do to a run.

export { offerRerun } from "./rerun-buttons.ts";
export { askToMark } from "./step-in.ts";
