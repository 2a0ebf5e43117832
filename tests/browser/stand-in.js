#!/usr/bin/env node
// Takes the place of the `tintype` binary for conformance.py. conformance.test.js does the work, in its browser.

const response = await fetch(String(process.env.TINTYPE_RELAY), {
  method: "POST",
  body: JSON.stringify(process.argv.slice(2)),
});
/** @type {{status: number, stdout: string, stderr: string}} */
const { status, stdout, stderr } = await response.json();
process.stdout.write(stdout);
process.stderr.write(stderr);
process.exitCode = status;
