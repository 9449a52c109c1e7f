const { executeChild, proxyActivities } = require("@temporalio/workflow");

const { mark } = proxyActivities({ startToCloseTimeout: "1 minute" });

exports.run = async function run(id, stages, next) {
  for (const width of stages) await Promise.all(Array.from({ length: width }, () => mark(id)));
  if (next) await executeChild("run", { args: [id, next] });
};
