// Has Microsoft's renderer validate each sample card and draw it in Chromium. The pictures are saved beside the samples.
import assert from "node:assert/strict";
import { dirname, join } from "node:path";
import { after, test } from "node:test";

import { chromium } from "playwright-core";

import { folder, require, sample } from "./samples.js";

const cards = JSON.parse(sample("cards.json"));
const PHONE = { width: 390, height: 720 };
const DESKTOP = { width: 900, height: 720 };
const MARKUP = "[pay](https://evil.example) **b** <at>Lead</at> {{DATE(2001-02-03T04:05:06Z)}}";

const browser = await chromium.launch({ executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium" });
after(() => browser.close());
const page = await browser.newPage({ locale: "en-GB", timezoneId: "Europe/Oslo" });
const renderer = dirname(require.resolve("adaptivecards/dist/adaptivecards.js"));
await page.setContent("<!doctype html><body style='margin: 0'>");
await page.addStyleTag({ path: join(renderer, "adaptivecards.css") });
await page.addScriptTag({ path: join(renderer, "adaptivecards.js") });
// With this loaded, the renderer reads Markdown wherever Teams may.
await page.addScriptTag({ path: require.resolve("markdown-it/browser") });

/** Draws a card, and returns the validator's complaints. */
function draw(json) {
  return page.evaluate((json) => {
    const { AdaptiveCard, HostConfig, SerializationContext, Versions } = window.AdaptiveCards;
    const [card, context] = [new AdaptiveCard(), new SerializationContext(Versions.v1_5)];
    card.hostConfig = new HostConfig({
      // This is about as wide as Teams' own font. A machine's default can be much wider.
      fontFamily: "Liberation Sans, Arial",
      actions: { maxActions: 6, actionAlignment: "left", buttonSpacing: 8 },
      containerStyles: { emphasis: { backgroundColor: "#f0f0f0" } },
    });
    card.onExecuteAction = (action) => (window.pressed = { verb: action.verb, data: action.data });
    card.parse(json, context);
    window.pressed = null;
    document.body.replaceChildren(card.render());
    const parsing = Array.from({ length: context.eventCount }, (_, index) => context.getEventAt(index));
    return [...parsing, ...card.validateProperties().validationEvents].map((event) => event.message);
  }, json);
}

const shownText = async () => (await page.innerText("body")).replaceAll("\u00a0", " ").replaceAll("\u200b", "");
const pressed = () => page.evaluate(() => window.pressed);
const click = (name) => page.getByRole("button", { name, exact: true }).last().click();

/** The texts that reach past the screen's edge, or that their button cuts short. */
function clipped() {
  return page.evaluate(() => {
    const isClipped = (element) =>
      element.getBoundingClientRect().right > window.innerWidth ||
      (element.closest("button") && element.scrollWidth > element.clientWidth);
    return [...document.querySelectorAll("span, button div")].filter(isClipped).map((element) => element.innerText);
  });
}

for (const [name, json] of Object.entries(cards)) {
  test(`${name} is valid, and is shown whole on a phone and a desktop`, async () => {
    for (const size of [PHONE, DESKTOP]) {
      await page.setViewportSize(size);
      assert.deepEqual(await draw(json), []);
      await page.screenshot({ path: join(folder, `${name}-${size.width}.png`), fullPage: true });
      // The labels in this sample are too long for any button, and the card lists them in full.
      if (name !== "markup") assert.deepEqual(await clipped(), []);
    }
  });
}

test("the checks would notice a wrong card, and text that is not inert", async () => {
  const card = (element) => ({ type: "AdaptiveCard", version: "1.5", body: [element] });
  assert.notDeepEqual(await draw(card({ type: "Input.Text" })), []);
  await draw(card({ type: "TextBlock", text: MARKUP }));
  assert.equal(await page.locator("a").count(), 1);
  assert.ok(!(await shownText()).includes("{{DATE"));
});

test("an agent's text makes no link, emphasis, heading or date", async () => {
  for (const name of ["markup", "markup-form"]) {
    await draw(cards[name]);
    assert.equal(await page.locator("a[href*=evil], strong, em, code, h1, ol, at").count(), 0);
    const text = await shownText();
    assert.ok(text.includes(MARKUP), text);
    assert.doesNotMatch(text, /2001(?!-)/);
  }
});

test("code keeps its lines and indentation, and the relay's own times are written out", async () => {
  await draw(cards.code);
  const text = await shownText();
  assert.match(text, /^( *)for host in hosts:\n\1 {4}if host\.idle:\n\1 {8}stop/m);
  assert.match(text, /Expires .*\d:\d\d/);
  assert.doesNotMatch(text, /\{\{/);
});

test("an ordinary request and its buttons fit on a phone's screen", async () => {
  await page.setViewportSize(PHONE);
  await draw(cards.refund);
  assert.ok((await page.locator("body").boundingBox()).height <= PHONE.height);
  await click("Approve");
  assert.equal((await pressed()).verb, "approve");
});

test("under confirm, only the second click sends a press", async () => {
  await draw(cards.quorum);
  await click("Approve");
  assert.equal(await pressed(), null);
  await page.screenshot({ path: join(folder, "confirm-390.png"), fullPage: true });
  await click("Approve");
  assert.equal((await pressed()).verb, "approve");
});

test("a form sends its inputs as the stand-in does, and Back needs none of them", async () => {
  await draw(cards["fields-form"]);
  await click("Submit");
  assert.equal(await pressed(), null);
  await click("Back");
  assert.equal((await pressed()).verb, "back");

  await page.getByRole("radio").first().check();
  for (const box of await page.getByRole("checkbox").all()) await box.check();
  await page.getByRole("textbox").first().fill("3");
  await page.getByRole("radio", { name: "Yes" }).check();
  await click("Submit");
  const { verb, data } = await pressed();
  const sent = ["answer:route", "answer:offers", "answer:boxes", "answer:insured", "verdict"].map((id) => data[id]);
  assert.deepEqual([verb, ...sent], ["submit", "air", "air,sea%2Cslow", "3", "true", "approve"]);
  assert.deepEqual(data.lists, ["answer:offers"]);
});
