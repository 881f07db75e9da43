// Draws Block Kit. `scene` has `name(id)` for mentions and `press(block, button)` for buttons.

import { clock, el } from "./dom.js";

const EMOJI = new Map(Object.entries({
  white_check_mark: "✅", heavy_check_mark: "✔️", x: "❌", no_entry: "⛔", no_entry_sign: "🚫", warning: "⚠️",
  hourglass: "⌛", hourglass_flowing_sand: "⏳", alarm_clock: "⏰", bell: "🔔", rotating_light: "🚨", lock: "🔒",
  speech_balloon: "💬", question: "❓", exclamation: "❗", memo: "📝", robot_face: "🤖", red_circle: "🔴",
}));

const unescape = (text) => text.replaceAll("&lt;", "<").replaceAll("&gt;", ">").replaceAll("&amp;", "&");
const emoji = (text) => text.replace(/:(\w+):/g, (code, name) => EMOJI.get(name) ?? code);
const mention = (text) => el("span.mention", text);

function link(url, label) {
  if (!/^(https?|mailto):/i.test(url)) return label || url;
  return el("a", { href: url, title: url, target: "_blank", rel: "noreferrer" }, label || url);
}

function date(seconds, format) {
  const when = new Date(seconds * 1000);
  const midnight = (day) => new Date(day).setHours(0, 0, 0, 0);
  const days = Math.round((midnight(when) - midnight(Date.now())) / 86_400_000);
  return format.replace(/\{(\w+)\}/g, (_, token, offset) => {
    if (token === "time") return clock(when);
    if (token === "time_secs") return when.toLocaleTimeString();
    if (token === "date_num") return when.toLocaleDateString("sv");
    const near = token.endsWith("_pretty") && ["Yesterday", "Today", "Tomorrow"][days + 1];
    if (near) return offset ? near.toLowerCase() : near;
    const dateStyle = token.includes("short") ? "medium" : token.includes("long") ? "full" : "long";
    return when.toLocaleDateString([], { dateStyle });
  });
}

/** What stands between `<` and `>` in mrkdwn. */
function special(source, scene) {
  const [target, ...rest] = unescape(source).split("|");
  const label = rest.join("|");
  const [command, argument, format] = target.split("^");
  if (command === "!date") return format ? date(argument, format) : label;
  if (command === "!subteam") return mention(`@${scene.name(argument)}`);
  if (target[0] === "!") return mention(`@${target.slice(1)}`);
  if (target[0] === "@" || target[0] === "#") return mention(target[0] + scene.name(target.slice(1)));
  return link(target, label);
}

const INLINE = /```([^]+?)```|`([^`\n]+)`|<([^<>\n]+)>|(?<![\p{L}\p{N}])([*_~])(?=\S)((?:<[^<>\n]+>|[^<\n])+?)\4(?![\p{L}\p{N}])|^(?:>|&gt;) ?(.*)\n?/gmu;

export function mrkdwn(text, scene) {
  const nodes = [];
  let position = 0;
  for (const match of text.matchAll(INLINE)) {
    const [whole, block, code, angled, mark, marked, quoted] = match;
    nodes.push(emoji(unescape(text.slice(position, match.index))));
    position = match.index + whole.length;
    if (block) nodes.push(el("pre", unescape(block)));
    else if (code) nodes.push(el("code", unescape(code)));
    else if (angled) nodes.push(special(angled, scene));
    else if (mark) nodes.push(el({ "*": "strong", _: "em", "~": "s" }[mark], mrkdwn(marked, scene)));
    else nodes.push(el("blockquote", mrkdwn(quoted, scene)));
  }
  return [...nodes, emoji(unescape(text.slice(position)))];
}

export function textObject(object, scene) {
  if (!object) return [];
  if (object.type === "mrkdwn") return mrkdwn(object.text, scene);
  return [object.emoji === false ? object.text : emoji(object.text)];
}

function richInline(element, scene) {
  let node = {
    text: () => element.text,
    link: () => link(element.url, element.text),
    user: () => mention(`@${scene.name(element.user_id)}`),
    usergroup: () => mention(`@${scene.name(element.usergroup_id)}`),
    channel: () => mention(`#${scene.name(element.channel_id)}`),
    broadcast: () => mention(`@${element.range}`),
    emoji: () => emoji(`:${element.name}:`),
    date: () => date(element.timestamp, element.format),
  }[element.type]();
  const tags = { code: "code", bold: "strong", italic: "em", strike: "s", underline: "u" };
  for (const [style, tag] of Object.entries(tags)) if (element.style?.[style]) node = el(tag, node);
  return node;
}

function richPart(part, scene) {
  if (part.type === "rich_text_list") {
    const items = part.elements.map((item) => el("li", richPart(item, scene)));
    return el(part.style === "ordered" ? "ol" : "ul", items);
  }
  const tag = { rich_text_preformatted: "pre", rich_text_quote: "blockquote" }[part.type] ?? "div";
  return el(`${tag}.text`, part.elements.map((element) => richInline(element, scene)));
}

function button(element, block, scene) {
  const selector = element.style ? `button.${element.style}` : "button";
  return el(selector, {
    type: "button",
    "data-action-id": element.action_id,
    "aria-label": element.accessibility_label,
    click: () => {
      if (/^https?:/i.test(element.url ?? "")) window.open(element.url, "_blank", "noreferrer");
      scene.press(block, element);
    },
  }, textObject(element.text, scene));
}

/** A form control, named by its action id. A long multiple choice is drawn as checkboxes too. */
function control(element, label, scene) {
  const { type, action_id: name } = element;
  const common = { name, "data-action-id": name, "aria-label": label, placeholder: element.placeholder?.text };
  if (type === "number_input") {
    return el("input", { ...common, type: "number", step: "any", value: element.initial_value });
  }
  if (type === "plain_text_input") {
    if (element.multiline) return el("textarea", { ...common, rows: 3 }, element.initial_value);
    return el("input", { ...common, value: element.initial_value });
  }
  const initial = element.initial_options ?? [element.initial_option];
  const chosen = (option) => initial.some((one) => one?.value === option.value);
  if (type === "static_select") {
    const options = element.options.map((o) => el("option", { value: o.value, selected: chosen(o) }, o.text.text));
    return el("select", common, el("option", { value: "" }, common.placeholder ?? "Select an item"), options);
  }
  const box = { name, "data-action-id": name, type: type === "radio_buttons" ? "radio" : "checkbox" };
  return element.options.map((option) => el("label.option",
    el("input", { ...box, value: option.value, checked: chosen(option) }),
    el("span", textObject(option.text, scene), option.description && el("small", textObject(option.description, scene)))));
}

function drawBlock(block, scene) {
  const text = (object) => object && el("div.text", textObject(object, scene));
  const element = (one) => (one.type === "button" ? button(one, block, scene) : control(one, one.action_id, scene));
  switch (block.type) {
    case "header":
      return el("h3", textObject(block.text, scene));
    case "divider":
      return el("hr");
    case "context":
      return el("div.context", block.elements.map(text));
    case "actions":
      return el("div.actions", block.elements.map(element));
    case "rich_text":
      return el("div.rich", block.elements.map((part) => richPart(part, scene)));
    case "input":
      return el("fieldset", { "data-block-id": block.block_id },
        el("legend", textObject(block.label, scene), block.optional && el("span", " (optional)")),
        control(block.element, block.label.text, scene),
        block.hint && el("small", textObject(block.hint, scene)),
        el("p.error", { role: "alert" }));
    default:
      return el("div.section",
        el("div", text(block.text), block.fields && el("div.fields", block.fields.map(text))),
        block.accessory && element(block.accessory));
  }
}

export const drawBlocks = (blocks, scene) => el("div.blocks", blocks.map((block) => drawBlock(block, scene)));

/** Slack shows a message's top-level text only when it has no blocks. */
export function drawContent({ text, blocks }, scene) {
  return blocks.length ? drawBlocks(blocks, scene) : el("div.text", mrkdwn(text, scene));
}
