// @ts-check

const path = require('node:path');

/** @type {{ browser: string | null }} */
const { browser } = require('./settings.json');

const results = process.env.SEAL_OUTCOME_RESULTS || '/outcome-results/';

/** @type {import('@playwright/test').PlaywrightTestConfig} */
module.exports = {
  testDir: '/outcome/tests',
  outputDir: path.join(results, 'artifacts'),
  workers: 1,
  use: {
    baseURL: process.env.SEAL_BASE_URL,
    launchOptions: {
      args: ['--no-sandbox', '--disable-dev-shm-usage'],
      executablePath: browser ?? undefined,
    },
    // Video needs the ffmpeg that is downloaded with Playwright's own browser.
    video: browser ? 'off' : 'retain-on-failure',
    screenshot: 'only-on-failure',
  },
  reporter: [
    ['list'],
    ['junit', { outputFile: path.join(results, 'junit.xml') }],
    ['html', { outputFolder: path.join(results, 'report'), open: 'never' }],
  ],
};
