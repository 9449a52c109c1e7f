const { executeChild, proxyActivities } = require("@temporalio/workflow");

const { mark } = proxyActivities({ startToCloseTimeout: "1 minute" });

exports.run = async function run(stages, next) {
  for (const width of stages) await Promise.all(Array.from({ length: width }, () => mark()));
  if (next) await executeChild("run", { args: [next] });
};
