// A reporter for node's runner that writes Jest's JSON. node's own JUnit report names no files.
"use strict";
const fs = require("fs");
const path = require("path");

module.exports = async function* report(events) {
  const modules = new Map();
  const titles = [];
  let printed = "";
  for await (const { type, data } of events) {
    if (type === "test:stderr" || type === "test:stdout") {
      printed = (printed + data.message).slice(-1500);
      yield data.message;
    }
    if (type === "test:start") titles.splice(data.nesting, Infinity, data.name);
    if (type !== "test:pass" && type !== "test:fail") continue;

    const error = data.details?.error;
    const skipped = data.skip !== undefined || data.todo !== undefined;
    // A suite stands for its tests, unless it was skipped whole or failed by itself.
    const failedItself = error && error.failureType !== "subtestsFailed";
    if (data.details?.type === "suite" && !skipped && !failedItself) continue;

    const name = (data.file ?? "").replace(/^file:\/\/.*/, require("url").fileURLToPath);
    const wholeFile = data.nesting === 0 && path.resolve(data.name) === name;
    const status = skipped ? "skipped" : error ? "failed" : "passed";
    const message = wholeFile ? printed : String(error?.cause?.stack ?? error?.cause ?? error);
    if (!modules.has(name)) modules.set(name, { name, status: "", assertionResults: [] });
    modules.get(name).assertionResults.push({
      ancestorTitles: titles.slice(0, data.nesting),
      title: wholeFile ? "" : data.name,
      status,
      failureMessages: status === "failed" ? [message] : [],
    });
    if (status === "failed") yield `Failed: ${data.name}\n${message}\n`;
    printed = "";
  }
  const folder = process.env.COLONY_HOOK_REPORTS;
  if (!folder) return;
  fs.mkdirSync(folder, { recursive: true });
  const file = path.join(folder, `${process.hrtime.bigint()}-${process.pid}.json`);
  fs.writeFileSync(file, JSON.stringify({ testResults: [...modules.values()] }));
};
