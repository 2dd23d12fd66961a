// Loaded into every node process of a per-test sensor. When the process is Jest, Vitest or Mocha,
// it adds the options for a report, for running on after a failure, and for a selection of tests.
// So a project's own test script works unchanged, however it reaches its runner.
"use strict";
const fs = require("fs");
const path = require("path");

const { COLONY_HOOK_REPORTS: folder, COLONY_ONLY: only, COLONY_WORKTREE: root } = process.env;
const RUNNER = /node_modules\/(?:\.bin\/|[\w-]+\/(?:bin\/)?)_?(jest|vitest|mocha)(?:\.[cm]?js)?$/;

const escaped = (text) => text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");

// An id is `file::suite > test`, or the file alone if it failed to load.
function selection() {
  if (!only) return null;
  const tests = JSON.parse(fs.readFileSync(only, "utf8"));
  if (!tests.every((test) => test.file)) return null;
  const names = tests.map((test) => test.id.split("::").slice(1).join("::"));
  const pattern = names.map((name) => name.split(" > ").map(escaped).join(" (?:> )?")).join("|");
  return {
    files: tests.map((test) => path.join(root, test.file)),
    pattern: names.every(Boolean) ? `^ ?(?:${pattern})$` : "",
  };
}

const OPTIONS = {
  jest: (report, some) => [
    ...(report ? ["--json", `--outputFile=${report}`] : []),
    ...["--bail=0", "--ci", "--watchAll=false"],
    ...(some ? ["--passWithNoTests", "--coverage=false", ...some.files.map(escaped)] : []),
    ...(some?.pattern ? [`--testNamePattern=${some.pattern}`] : []),
  ],
  vitest: (report, some) => [
    ...(report ? ["--reporter=default", "--reporter=json", `--outputFile.json=${report}`] : []),
    "--bail=0",
    ...(some ? [...some.files, "--passWithNoTests"] : []),
    ...(some?.pattern ? [`--testNamePattern=${some.pattern}`] : []),
  ],
  mocha: (report, some) => [
    ...(report ? ["--reporter=json", `--reporter-option=output=${report}`] : []),
    "--no-bail",
    ...(some?.pattern ? [`--grep=/${some.pattern}/`] : []),
  ],
};

// The runners refuse an option that is given twice, so the script's own gives way.
function without(args, added, runner) {
  const names = added.filter((word) => word.startsWith("--")).map((word) => word.split("=")[0]);
  const replaced = new Set([...names, "--bail", "-b"]);
  if (runner === "vitest") replaced.delete("--reporter");
  if (runner === "mocha" && replaced.has("--reporter")) replaced.add("-R");
  const takesNext = (word, next) =>
    /^(-R|--reporter.*|--outputFile.*|--grep|--testNamePattern)$/.test(word) || /^\d+$/.test(next);
  const kept = [];
  for (let at = 0; at < args.length; at++) {
    if (!replaced.has(args[at].split("=")[0])) kept.push(args[at]);
    else if (!args[at].includes("=") && takesNext(args[at], args[at + 1])) at++;
  }
  return kept;
}

function steer(runner) {
  const args = process.argv.slice(2);
  const reportsItself = args.some((word) => word.includes(process.env.COLONY_REPORT));
  fs.mkdirSync(folder, { recursive: true });
  const report = path.join(folder, `${process.hrtime.bigint()}-${process.pid}.json`);
  const added = OPTIONS[runner](reportsItself ? null : report, selection());
  process.argv.splice(2, Infinity, ...without(args, added, runner), ...added);
}

if (folder && require("worker_threads").isMainThread) {
  const runner = RUNNER.exec(process.argv[1] ?? "")?.[1];
  if (runner) steer(runner);
  // node's runner starts a process for each file, and takes no selection from the environment.
  if (process.env.NODE_TEST_CONTEXT && selection()?.files.includes(process.argv[1]) === false) {
    process.exit(0);
  }
  // A runner that a test starts is that test's business.
  if (runner || process.env.NODE_TEST_CONTEXT) delete process.env.COLONY_HOOK_REPORTS;
}
