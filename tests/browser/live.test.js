// What an edit compiles, and that neither a heavy text nor a broken worker holds the page. It counts, and times nothing.

import assert from "node:assert/strict";
import { after } from "node:test";
import { activity, until, untilIdle, watchActivity } from "./activity.js";
import { SITE, launch, test } from "./harness.js";
import * as ui from "./page.js";

const STAGES = `let gain = 0.5
first(x, y) = f32(x + y)
second(x, y) = first(x, y) * gain + first(x + 1, y)
third(x, y) = second(x, y) + second(x, y + 1) * 0.25
output third[64, 64]
schedule { first.compute_root(); second.compute_root() }`;
/** It takes seconds to plan. */
const HEAVY = `g[0](x, y) = f32(x + y)
repeat i in 1..=1500 { g[i](x, y) = g[i - 1](x - 1, y) + sin(g[i - 1](x + 1, y)) }
f = g[1500]
output f[64, 64]
#`;

/** Runs in the page. As in Firefox, an answer from the GPU waits for a later submission, but here for as long as it takes. */
function actLikeFirefox() {
  const page = /** @type {any} */ (globalThis);
  Object.defineProperty(navigator, "userAgent", { value: "Mozilla/5.0 (X11; Linux x86_64) Gecko/20100101 Firefox/145.0" });
  const { submit, onSubmittedWorkDone } = GPUQueue.prototype;
  /** @type {((value: undefined) => void)[]} */
  const due = [];
  GPUQueue.prototype.submit = function (buffers) {
    if ([...buffers].length === 0) due.splice(0).forEach((resolve) => resolve(undefined));
    submit.call(this, buffers);
    if (page.activity.runs.length === page.fatalRun) page.device.destroy();
    return undefined;
  };
  GPUQueue.prototype.onSubmittedWorkDone = function () {
    return onSubmittedWorkDone.call(this).then(() => new Promise((resolve) => due.push(resolve)));
  };
}

/** Runs in the page. */
function watchWorkersAndQuerySets() {
  const page = /** @type {any} */ (globalThis);
  page.Worker = class extends Worker {
    constructor(/** @type {URL} */ url, /** @type {WorkerOptions} */ options) {
      super(page.hasNoWorkers ? new URL("missing.js", url) : url, options);
    }

    /** However fast the machine, the page never hears that the heavy text has been planned. */
    postMessage(/** @type {unknown} */ message, /** @type {any} */ transfer) {
      if (message instanceof Uint8Array && /MakePlan.*1500/s.test(new TextDecoder().decode(message))) {
        this.onmessage = null;
        page.planningHeavy.add(this);
      }
      super.postMessage(message, transfer);
    }

    terminate() {
      page.planningHeavy.delete(this);
      super.terminate();
    }
  };
  page.planningHeavy = new Set();
  page.querySets = { made: 0, destroyed: 0 };
  const [{ createQuerySet }, { destroy }] = [GPUDevice.prototype, GPUQuerySet.prototype];
  GPUDevice.prototype.createQuerySet = function (descriptor) {
    page.querySets.made++;
    return createQuerySet.call(this, descriptor);
  };
  GPUQuerySet.prototype.destroy = function () {
    page.querySets.destroyed++;
    return destroy.call(this);
  };
}

const browser = await launch({ webgpu: true });
after(() => browser.close());

test("a live page, whose GPU answers only when it is prodded", async (t) => {
  const profile = await ui.freshProfile(t, browser, { viewport: { width: 800, height: 500 } });
  await profile.addInitScript(`if (navigator.gpu) for (const start of [${[watchActivity, actLikeFirefox, watchWorkersAndQuerySets]}]) start()`);
  const page = await ui.openTab(profile, SITE + ui.fragment(STAGES));

  /**
   * Gives how many shader modules it took to run after `edit`.
   * @param {() => Promise<unknown>} edit
   */
  const modulesUntilRun = async (edit) => {
    const before = await activity(page);
    await edit();
    await until(page, `runs[${before.runs.length}]?.finished`);
    return (await activity(page)).runs[before.runs.length].modules - before.modules;
  };

  /** @param {string} text */
  const replaceText = async (text) => {
    await page.keyboard.press("ControlOrMeta+a");
    await page.keyboard.insertText(text);
  };

  await t.test("compiles nothing for a float's first digit, and exact kernels after it", async () => {
    await until(page, "runs.length > 0");
    await untilIdle(page);
    await ui.focusEditor(page);
    for (const key of ["ControlOrMeta+Home", "End"]) await page.keyboard.press(key);
    const before = await activity(page);
    assert.equal(await modulesUntilRun(() => page.keyboard.press("7")), 0);
    await until(page, `runs[${before.runs.length + 1}]?.finished`);
    assert.equal((await activity(page)).modules - before.modules, 1, "only `second` has the float");
    assert.equal(await modulesUntilRun(() => page.keyboard.press("7")), 0, "the stand-in is still there");
  });

  await t.test("compiles only the changed kernel for a formula, and none by the call that blocks", async () => {
    await untilIdle(page);
    for (const key of ["ArrowDown", "End"]) await page.keyboard.press(key);
    const modules = await modulesUntilRun(() => page.keyboard.insertText(" / 3"));
    assert.ok(modules === 1 || modules === 2, `${modules} are not the stand-in's kernel, the exact one or both`);
    assert.equal((await activity(page)).blocking, 0);
  });

  await t.test("takes keys while a heavy text compiles, and stops that for the next", async () => {
    await replaceText(HEAVY);
    await page.waitForFunction("planningHeavy.size > 0");
    const before = await activity(page);
    await page.keyboard.press("x");
    await ui.addressHolds(page, (link) => link.source.endsWith("#x"));
    assert.equal((await activity(page)).runs.length, before.runs.length, "the heavy text has yet to run");
    await modulesUntilRun(() => replaceText(STAGES));
    await until(page, "planningHeavy.size === 0 && pending === 0");
  });

  await t.test("reports a worker that traps or can't start, and recovers", async () => {
    await page.evaluate("hasNoWorkers = true");
    const trap = "Uint8Array.prototype.set = () => { throw new WebAssembly.RuntimeError('unreachable') }; 0";
    await Promise.allSettled(page.workers().map((worker) => worker.evaluate(trap)));
    await page.keyboard.press(" ");
    await ui.says(page, "the compiler has stopped: unreachable");
    // Each key uses up a worker, until only those that can't start are left.
    const refusal = page.getByText("the compiler could not start").first();
    while (!(await refusal.count())) await page.keyboard.press(" ", { delay: 200 });
    await page.evaluate("hasNoWorkers = false");
    await modulesUntilRun(() => page.keyboard.type("  ", { delay: 200 }));
  });

  await t.test("doesn't repeat a run that lost the device", async () => {
    await untilIdle(page);
    // The first run of the text ends, and the one with exact kernels doesn't.
    const fatal = (await activity(page)).runs.length + 2;
    await page.evaluate(`window.lost = device; fatalRun = ${fatal}`);
    for (const key of ["ControlOrMeta+Home", "End", "3"]) await page.keyboard.press(key);
    await page.waitForFunction("device !== lost && (fatalRun = -1) && document.getElementById('cover').hidden");
    await page.getByRole("button", { name: "Run anyway" }).waitFor();
    await until(page, "performance.now() - lastBusy > 500");
    assert.equal((await activity(page)).runs.length, fatal);
  });
});

test("the query sets that Profile times with are destroyed", async (t) => {
  const profile = await ui.freshProfile(t, browser, { viewport: { width: 800, height: 500 } });
  await profile.addInitScript(`if (navigator.gpu) (${watchWorkersAndQuerySets})()`);
  const link = ui.fragment("f(x, y) = f32(x * y)\noutput f[1024, 1024]", { tab: "profile" });
  const page = await ui.openTab(profile, SITE + link);
  await page.waitForFunction("querySets.made > 0 && querySets.made === querySets.destroyed", null, { polling: 50 });
});
