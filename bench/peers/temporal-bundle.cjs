// Bundled ahead of time, as in production, so that webpack counts in neither start time nor memory.
const { writeFile } = require("node:fs/promises");
const { bundleWorkflowCode } = require("@temporalio/worker");

void bundleWorkflowCode({ workflowsPath: require.resolve("./temporal-workflows.cjs") }).then(({ code }) =>
  writeFile(process.argv[2], code),
);
