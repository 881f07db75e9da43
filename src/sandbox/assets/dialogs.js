// Modals, and the "are you sure?" of a button.

import { drawBlocks, textObject } from "./blocks.js";
import { byId, el } from "./dom.js";

export function confirmed({ title, text, confirm, deny, style }, scene) {
  const dialog = byId("confirm");
  dialog.returnValue = "";
  dialog.replaceChildren(
    el("h2", { id: "confirm-title" }, title.text),
    el("div.body.text", textObject(text, scene)),
    el("footer",
      el("button", { click: () => dialog.close() }, deny.text),
      el(`button.${style ?? "primary"}`, { "data-confirm": true, click: () => dialog.close("yes") }, confirm.text)));
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true });
  });
}

function entries(form, view) {
  const data = new FormData(form);
  return Object.fromEntries(view.blocks.filter((block) => block.type === "input").map(({ element }) => {
    const several = ["checkboxes", "multi_static_select"].includes(element.type);
    return [element.action_id, several ? data.getAll(element.action_id) : data.get(element.action_id) || null];
  }));
}

function showErrors(form, errors) {
  for (const fieldset of form.querySelectorAll("fieldset")) {
    const error = errors[fieldset.dataset.blockId] ?? "";
    fieldset.classList.toggle("invalid", Boolean(error));
    fieldset.querySelector(".error").textContent = error;
  }
  form.querySelector(".invalid [name]")?.focus();
}

let shownHash;

/** Shows `view`, or closes the modal if there is none. What was typed lasts until the view changes. */
export function showModal(view, scene, act) {
  const dialog = byId("modal");
  if (view?.hash === shownHash) return;
  shownHash = view?.hash;
  if (!view) {
    dialog.close();
    dialog.replaceChildren();
    return;
  }
  const failure = el("p.error", { role: "alert" });
  const send = (action) => {
    failure.textContent = "";
    return act({ ...action, view_id: view.id }).catch((error) => void (failure.textContent = error.message));
  };
  const close = () => {
    dialog.close();
    send({ action: "close" });
  };
  const submitButton = view.submit && el("button.primary", { type: "submit" }, view.submit.text);
  const submit = async (event) => {
    event.preventDefault();
    submitButton.disabled = true;
    const reply = await send({ action: "submit", entries: entries(form, view) });
    submitButton.disabled = false;
    showErrors(form, reply?.errors ?? {});
  };
  const form = el("form", { novalidate: true, submit },
    el("h2", { id: "modal-title" }, view.title.text),
    el("div.body", { tabindex: 0 }, drawBlocks(view.blocks, scene)),
    el("footer", failure, el("button", { type: "button", click: close }, view.close?.text ?? "Close"), submitButton));
  dialog.oncancel = close;
  dialog.replaceChildren(form);
  if (!dialog.open) dialog.showModal();
}
