const { openSync, writeSync } = require("node:fs");

const marks = openSync(process.env.MARKS, "a");

exports.mark = async (run) =>
  void writeSync(marks, `${(performance.timeOrigin + performance.now()) / 1000} ${run}\n`);
