// @ts-check
// Installs Playwright and its browser while the image is built. It goes to the network only for
// what neither the base image nor the group holds.

const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');

/** @type {{ version: string, browser: string | null }} */
const { version, browser } = require('./settings.json');

const PACKAGE = '@playwright/test';
const LOCAL = path.join(__dirname, 'node_modules', PACKAGE);
const PACKED = path.join(__dirname, '.packages');

/** @type {(program: string, ...args: string[]) => void} */
const run = (program, ...args) => void execFileSync(program, args, { stdio: 'inherit' });

/** @type {(directory: string) => string | undefined} */
function versionIn(directory) {
  const manifest = path.join(directory, 'package.json');
  return fs.existsSync(manifest)
    ? JSON.parse(fs.readFileSync(manifest, 'utf8')).version
    : undefined;
}

/** @type {() => void} */
function installFramework() {
  const npmInstall = ['install', '--no-audit', '--no-fund', '--omit=optional'];
  const global = path.join(execFileSync('npm', ['root', '--global']).toString().trim(), PACKAGE);
  fs.writeFileSync('package.json', '{ "private": true }\n');
  if (fs.existsSync(PACKED)) {
    const packages = fs.readdirSync(PACKED).filter((name) => name.endsWith('.tgz'));
    run('npm', ...npmInstall, '--offline', ...packages.map((name) => path.join(PACKED, name)));
  } else if (versionIn(global) === version) {
    fs.mkdirSync(path.dirname(LOCAL), { recursive: true });
    fs.symlinkSync(global, LOCAL);
  } else {
    run('npm', ...npmInstall, `${PACKAGE}@${version}`);
  }
  const installed = versionIn(LOCAL);
  if (installed !== version) {
    throw new Error(
      `playwright_version is ${version}, but .packages/ holds ${installed ?? 'none'}`,
    );
  }
}

/** @type {() => void} */
function installBrowser() {
  if (browser) {
    if (!fs.existsSync(browser)) {
      throw new Error(`browser_executable ${browser} is not in the base image`);
    }
  } else if (!fs.existsSync(require(LOCAL).chromium.executablePath())) {
    run('node', path.join(LOCAL, 'cli.js'), 'install', '--with-deps', 'chromium');
  }
}

try {
  installFramework();
  installBrowser();
} catch (error) {
  console.error(`cannot install Playwright: ${error instanceof Error ? error.message : error}`);
  process.exitCode = 1;
}
