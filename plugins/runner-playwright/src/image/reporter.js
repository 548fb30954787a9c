// @ts-check
// Tells run.js what the exit code cannot: whether any test passed, and the first error.

const fs = require('node:fs');
const { stripVTControlCharacters } = require('node:util');

/** @typedef {import('@playwright/test/reporter').Reporter} Reporter */
/** @typedef {{ passed: number, error?: string }} Summary */

/** @implements {Reporter} */
module.exports = class {
  /** @type {Summary} */
  summary = { passed: 0 };

  /** @type {NonNullable<Reporter['onError']>} */
  onError({ message, value }) {
    this.summary.error ??= stripVTControlCharacters(message ?? value ?? '').split('\n')[0];
  }

  /** @type {NonNullable<Reporter['onTestEnd']>} */
  onTestEnd(test, result) {
    if (result.status !== test.expectedStatus) {
      this.onError({ message: `${test.title}: ${result.error?.message ?? result.status}` });
    } else if (result.status !== 'skipped') {
      this.summary.passed += 1;
    }
  }

  /** @type {() => void} */
  onEnd() {
    fs.writeFileSync(String(process.env.SHAKEDOWN_SUMMARY), JSON.stringify(this.summary));
  }

  /** @type {() => boolean} */
  printsToStdio() {
    return false;
  }
};
