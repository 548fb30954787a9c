#!/usr/bin/env node
// @ts-check
// Runs the binary that one of this package's optional dependencies holds.
"use strict";

const { spawn } = require("node:child_process");
const { writeSync } = require("node:fs");
const { constants } = require("node:os");

/** @type {{ name: string, optionalDependencies: Record<string, string> }} */
const manifest = require("./package.json");

const REINSTALL = `install ${manifest.name} again on this machine`;

/** @type {NodeJS.Signals[]} */
const FORWARDED = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"];

// It reads the binary's process id, and kills that process if its input then ends without a second
// line, as it does when this process is killed. shakedown's own reaper then cleans up.
const WATCHDOG = 'read -r pid && { read -r line || kill -KILL "$pid"; }';

/**
 * @param {string} message
 * @returns {never}
 */
function fail(message) {
  writeSync(2, `error: ${message}\n`);
  process.exit(1);
}

/** @returns {string} */
function findBinary() {
  const platform = `${process.platform}-${process.arch}`;
  const prefix = `${manifest.name}-${platform}`;
  // An installer that ignores `libc` installs both for Linux. The musl one is static, so it runs anywhere.
  const packages = [`${prefix}-musl`, `${prefix}-gnu`, prefix].filter(
    (name) => name in manifest.optionalDependencies,
  );
  if (packages.length === 0) {
    fail(`shakedown does not run on ${platform}; it needs Linux or macOS, on x86-64 or ARM64`);
  }
  for (const name of packages) {
    try {
      return require.resolve(`${name}/shakedown`);
    } catch {
      continue;
    }
  }
  fail(
    `the optional package ${packages.join(" or ")}, which holds shakedown's binary, is not installed; ` +
      `${REINSTALL}, without --omit=optional or --no-optional`,
  );
}

/** @param {string} binary */
function run(binary) {
  // In a session of its own, so that Ctrl-C does not end it.
  const watchdog = spawn("/bin/sh", ["-c", WATCHDOG], {
    cwd: "/",
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  // The binary can run without it.
  watchdog.on("error", () => {}).stdin.on("error", () => {});

  for (const signal of FORWARDED) process.on(signal, () => child.kill(signal));
  const child = spawn(binary, process.argv.slice(2), { stdio: "inherit" });
  // On Alpine, a binary for glibc is reported as a file that does not exist.
  child.on("error", (error) => fail(`cannot run shakedown's binary (${error.message}); ${REINSTALL}`));
  if (child.pid) watchdog.stdin.write(`${child.pid}\n`);

  child.on("exit", (code, signal) => {
    process.exitCode = signal ? 128 + constants.signals[signal] : (code ?? 1);
    watchdog.stdin.end("\n");
  });
}

run(findBinary());
