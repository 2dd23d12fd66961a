// Loaded into every node process of a per-test sensor. When the process is a test runner, it adds
// the options for a report, for one run that goes on after a failure, and for a selection of tests.
// So a project's own test script works unchanged, however it reaches its runner.
"use strict";
const fs = require("fs");
const path = require("path");

const { COLONY_HOOK_REPORTS: folder, COLONY_ONLY: only, COLONY_WORKTREE: root } = process.env;
const PROGRAM = /node_modules\/(?:\.bin\/|[\w-]+\/(?:dist\/)?(?:bin\/)?)_?([\w-]+)(?:\.[cm]?js)?$/;
// These pass their arguments on to Jest, in the same process.
const JEST_SCRIPT = /\/(?:react-scripts|react-app-rewired|craco\/dist|craco)\/scripts\/test(?:\.js)?$/;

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
    ...["--bail=0", "--run"],
    ...(some ? [...some.files, "--passWithNoTests"] : []),
    ...(some?.pattern ? [`--testNamePattern=${some.pattern}`] : []),
  ],
  mocha: (report, some) => [
    ...(report ? ["--reporter=json", `--reporter-option=output=${report}`] : []),
    "--no-bail",
    ...(some?.pattern ? [`--grep=/${some.pattern}/`] : []),
  ],
};

// The options that would keep a runner from ending, or from running every test.
const DROPPED = {
  jest: ["--watch", "--onlyChanged", "-o"],
  vitest: ["--watch", "-w", "--ui"],
  mocha: ["--watch", "-w"],
};

// The runners refuse an option that is given twice, so the script's own gives way.
function without(args, added, runner) {
  const names = added.filter((word) => word.startsWith("--")).map((word) => word.split("=")[0]);
  const replaced = new Set([...names, ...DROPPED[runner], "--bail", "-b"]);
  if (runner === "vitest") replaced.delete("--reporter");
  if (runner === "mocha" && replaced.has("--reporter")) replaced.add("-R");
  const takesNext = (word, next) =>
    /^(-R|--reporter.*|--outputFile.*|--grep|--testNamePattern)$/.test(word) ||
    /^(\d+|true|false)$/.test(next);
  const kept = [];
  for (let at = 0; at < args.length; at++) {
    if (!replaced.has(args[at].split("=")[0])) kept.push(args[at]);
    else if (!args[at].includes("=") && takesNext(args[at], args[at + 1])) at++;
  }
  return kept;
}

const reportsItself = (args) => args.some((word) => word.includes(process.env.COLONY_REPORT));
const dropping = (args, pattern) => args.filter((word) => !pattern.test(word));

// What follows `--` is no option of the program's.
function withOptions(args, options) {
  const end = args.includes("--") ? args.indexOf("--") : args.length;
  return [...args.slice(0, end), ...options, ...args.slice(end)];
}

function steered(runner, args) {
  fs.mkdirSync(folder, { recursive: true });
  const report = path.join(folder, `${process.hrtime.bigint()}-${process.pid}.json`);
  const added = OPTIONS[runner](reportsItself(args) ? null : report, selection());
  // A runner that a test starts is that test's business.
  delete process.env.COLONY_HOOK_REPORTS;
  return withOptions(without(args, added, runner), added);
}

const neverWatching = (args) => dropping(args, /^(--watch(=true)?|-w)$/);

// By program, the arguments that it gets in place of its own.
const ARGUMENTS = {
  jest: (args) => steered("jest", args),
  vitest: (args) => steered("vitest", args),
  mocha: (args) => steered("mocha", args),
  tsc: neverWatching,
  ng: (args) => (args[0] === "test" ? [...dropping(args, /^--(no-)?watch/), "--watch=false"] : args),
  karma: (args) => [...dropping(args, /^--(no-)?single-run/), "--single-run"],
  lerna: (args) => (args[0] === "run" ? withOptions(args, ["--no-bail"]) : args),
  pnpm(args) {
    const isRecursive = args.some((word) => /^(-r|-F|--recursive|--filter(=.*)?)$/.test(word));
    const runsTests = args.some((word) => /^(test|unit)\b/.test(word));
    return isRecursive && runsTests ? ["--no-bail", ...args] : args;
  },
  // Turborepo's strict mode would hide the variables that load this file.
  turbo(args) {
    if (/^(-|prune|daemon|telemetry|gen|ls|query|info|bin)/.test(args[0] ?? "-")) return args;
    const kept = args.join("\0").replace(/\0--(env-mode[=\0]\w+|continue(=[\w-]+)?)/g, "");
    const once = kept.replace(/^watch\0/, "run\0").split("\0");
    return withOptions(once, ["--env-mode=loose", "--continue"]);
  },
};

function replaceProcess(program, args, env = process.env) {
  const { status } = require("child_process").spawnSync(program, args, { stdio: "inherit", env });
  process.exit(status ?? 1);
}

// node has read its own options by now, so its runner is started again with others.
function restartNodeRunner() {
  const own = dropping(process.execArgv, /^--watch(-preserve-output)?$/);
  const reporter = process.env.COLONY_NODE_REPORTER;
  const given = `${process.env.NODE_OPTIONS} ${own.join(" ")}`;
  const count = (pattern) => given.split(pattern).length - 1;
  // With more than one reporter, node wants a destination for each.
  const unpaired = count(/--test-reporter[= ]/) - count("--test-reporter-destination");
  const destinations = Array(1 + Math.max(unpaired, 0)).fill("--test-reporter-destination=stdout");
  const isReporting = given.includes(reporter) || reportsItself(own);
  const added = isReporting ? [] : [`--test-reporter=${reporter}`, ...destinations];
  const env = { ...process.env, COLONY_NODE_RESTARTED: "1" };
  replaceProcess(process.execPath, [...own, ...added, ...process.argv.slice(1)], env);
}

// Runs the command that nodemon would run after every change.
function runOnce(args) {
  const at = args.findIndex((word) => /^(-x|--exec)$/.test(word));
  if (at < 0) return;
  const rest = args.slice(at + 2).join(" ");
  const passed = rest.replace(/(^| )(-w|--watch|-e|--ext|-i|--ignore|-d|--delay) \S+/g, "");
  replaceProcess("sh", ["-c", `${args[at + 1]} ${passed.replace(/(^| )--( |$)/, " ")}`]);
}

function programOf(script) {
  if (JEST_SCRIPT.test(script)) return "jest";
  return /^(pnpm|yarn)\b/.exec(path.basename(script))?.[1] ?? PROGRAM.exec(script)?.[1];
}

if (folder && require("worker_threads").isMainThread) {
  const script = process.argv[1] ?? "";
  const program = programOf(script);
  const args = process.argv.slice(2);
  if (process.env.NODE_TEST_CONTEXT) {
    // node's runner starts a process for each file, and takes no selection from the environment.
    if (selection()?.files.includes(script) === false) process.exit(0);
    delete process.env.COLONY_HOOK_REPORTS;
  } else if (process.execArgv.includes("--test")) {
    if (!process.env.COLONY_NODE_RESTARTED) restartNodeRunner();
  } else if (program === "yarn") {
    // Yarn puts this first on its scripts' PATH, ahead of Colony's launcher.
    process.execPath = process.env.COLONY_NODE_LAUNCHER ?? process.execPath;
  } else if (program === "nodemon") {
    runOnce(args);
  } else if (Object.keys(ARGUMENTS).includes(program)) {
    process.argv.splice(2, Infinity, ...ARGUMENTS[program](args));
  }
}
