// Posts forms without leaving the page, keeps running work up to date, and works the form controls.
// All text and markup come from the server.

const IN_PAGE = { "X-In-Page": "1" };
const toasts = document.getElementById("toasts");
const unsaved = new Set();

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
const post = (address, body) => fetch(address, { method: "POST", body, headers: IN_PAGE });

function on(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const target = event.target.closest?.(selector);
    if (target) handle(target, event);
  });
}

async function markup(response) {
  // A proxy's own error page is none of ours.
  if (!response.headers.has("Content-Security-Policy")) throw new TypeError(response.statusText);
  const template = document.createElement("template");
  template.innerHTML = await response.text();
  return template.content;
}

function badNote(textContent) {
  return Object.assign(document.createElement("div"), { className: "note bad", role: "alert", textContent });
}

const offlineNote = () => badNote(document.body.dataset.offline);

/** A browser will not send a file that has changed on disk since it was chosen, and fails as if offline. */
async function changedFileNote(form) {
  for (const input of all("input[type=file][data-changed]", form)) {
    try {
      await input.files[0]?.slice(0, 1).arrayBuffer();
    } catch {
      input.value = "";
      return badNote(input.dataset.changed);
    }
  }
}

/** Puts each part that names a place on the page there, and leaves the rest. */
function replaceParts(content) {
  for (const part of all("[data-replaces]", content)) {
    if (content.contains(part)) document.getElementById(part.id)?.replaceWith(part);
  }
  return content;
}

// Forms

on("submit", "form[method=post]", async (form, event) => {
  event.preventDefault();
  if (form.ariaBusy) return;
  const edited = stillUnsaved().find((other) => other !== form);
  if (edited && !confirm(edited.querySelector("[data-unsaved]").dataset.unsaved)) return;
  const outcome = form.querySelector(".outcome") ?? toasts;
  const address = event.submitter?.getAttribute("formaction") ?? form.getAttribute("action");
  form.ariaBusy = "true";
  keep(form);
  try {
    const response = await post(address, new FormData(form, event.submitter));
    if (response.headers.has("X-Go")) {
      unsaved.clear();
      keep(form, { sent: true });
      return location.assign(response.headers.get("X-Go"));
    }
    show(form, outcome, replaceParts(await markup(response)));
  } catch {
    show(form, outcome, (await changedFileNote(form)) ?? offlineNote());
  }
  form.ariaBusy = null;
});

function show(form, outcome, content) {
  if (!form.isConnected) return document.querySelector("h1").focus();
  const renewed = content.querySelector("[data-renews]");
  if (renewed) for (const input of all(`[name=${renewed.name}]`)) input.value = renewed.value;
  outcome.replaceChildren(content);
  for (const control of form.elements) control.ariaInvalid = null;
  const named = all("[data-field]", outcome).map((problem) => problem.dataset.field);
  const invalid = [...form.elements].filter((control) => control.name && named.includes(control.name));
  for (const control of invalid) control.ariaInvalid = "true";
  const panel = invalid[0]?.closest("[role=tabpanel]");
  if (panel) selectTab(document.getElementById(panel.getAttribute("aria-labelledby")));
  invalid[0]?.focus({ preventScroll: true });
  outcome.scrollIntoView({ block: "nearest" });
}

let previews = 0;
async function preview(area) {
  const number = ++previews;
  await pause(200);
  if (number !== previews) return;
  // What cannot be previewed is explained when it is saved.
  const content = await post(area.dataset.previews, new FormData(area.closest("form"))).then(markup).catch(() => null);
  if (content && number === previews) replaceParts(content);
}

on("input", "[data-previews]", preview);

// Unsaved edits

const stillUnsaved = () => [...unsaved].filter((form) => form.isConnected);
const keptAs = (form) => `${form.elements.csrf.value} ${location.pathname}`;

function edit(form) {
  if (form.querySelector("[data-unsaved]")) unsaved.add(form);
  keep(form);
}

on("input", "form", edit);
on("click", "a:not([target], [href^='#'])", (link) => {
  for (const form of all("[data-keeps]")) unsaved.delete(form);
  if (!link.closest("[data-unsaved]")) return;
  unsaved.clear();
  sessionStorage.removeItem(keptAs(link.closest("form")));
});
addEventListener("beforeunload", (event) => stillUnsaved().length && event.preventDefault());
// The Back button may bring a page back as it was left, with a form that has been sent.
addEventListener("pageshow", (event) => event.persisted && all("[aria-busy]").length && location.reload());

/** With the hidden fields, so that the values never come back beside another base or idempotency key. */
function keep(form, { sent = false } = {}) {
  if (!form.matches("[data-keeps]")) return;
  sessionStorage.setItem(keptAs(form), JSON.stringify({ sent, fields: [...new FormData(form)] }));
}

/** A form that was sent comes back only by Back or reload. A link to it means a new one. */
function restore(form) {
  const { sent, fields } = JSON.parse(sessionStorage.getItem(keptAs(form))) ?? {};
  const isNewVisit = performance.getEntriesByType("navigation")[0].type === "navigate";
  if (!fields || (sent && isNewVisit)) return sessionStorage.removeItem(keptAs(form));
  const values = new URLSearchParams(fields);
  for (const template of all(".rows > template", form)) {
    for (const row of all(".row", template.parentElement)) row.remove();
    const { name } = template.content.querySelector("[name]");
    template.before(...values.getAll(name).map(() => template.content.cloneNode(true)));
  }
  for (const name of new Set(all("[name]", form).map((control) => control.name))) {
    const given = values.getAll(name);
    all(`[name="${name}"]:not(button)`, form).forEach((control, index) => {
      if (control.matches("[type=checkbox], [type=radio]")) control.checked = given.includes(control.value);
      else control.value = given[index] ?? control.value;
    });
  }
  if (!sent) edit(form);
  all("[data-previews]", form).forEach(preview);
}

all("[data-keeps]").forEach(restore);

// Downloads

// Left to the browser, a download that is refused fails without the reason.
let refusedDownload = [];
on("click", "a[download]", async (link, event) => {
  event.preventDefault();
  if (link.ariaBusy) return;
  link.ariaBusy = "true";
  for (const note of refusedDownload.splice(0)) note.remove();
  try {
    const response = await fetch(link.href, { headers: IN_PAGE });
    if (response.headers.has("X-Go")) location.assign(response.headers.get("X-Go"));
    else if (response.ok) await save(response);
    else refusedDownload = [...(await markup(response)).children];
  } catch {
    refusedDownload = [offlineNote()];
  }
  toasts.append(...refusedDownload);
  link.ariaBusy = null;
});

async function save(response) {
  const download = /filename="(.*)"/.exec(response.headers.get("Content-Disposition"))?.[1] ?? "";
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// Controls

on("click", "[data-opens]", (button) => document.getElementById(button.dataset.opens).showModal());
on("click", "[data-closes]", (button) => button.closest("dialog").close());
on("click", "body", (_, event) => {
  for (const menu of all(".menu[open]")) menu.open = menu.contains(event.target);
});

on("keydown", "body", (_, event) => {
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, textarea, select")) return;
  all("[aria-keyshortcuts]").find((control) => control.ariaKeyShortcuts === event.key)?.click();
});

on("click", "[data-adds]", (button) => {
  const template = button.previousElementSibling;
  template.before(template.content.cloneNode(true));
  const row = template.previousElementSibling;
  (row.querySelector("input, textarea") ?? row.firstElementChild).focus();
});

on("click", "[data-removes]", (button) => {
  const rows = button.closest(".rows");
  button.closest(".row").remove();
  rows.querySelector(":scope > [data-adds]").focus();
  rows.dispatchEvent(new Event("input", { bubbles: true }));
});

function selectTab(chosen) {
  for (const tab of chosen.parentElement.children) {
    tab.ariaSelected = tab === chosen;
    tab.tabIndex = tab === chosen ? 0 : -1;
    document.getElementById(tab.getAttribute("aria-controls")).hidden = tab !== chosen;
  }
}

on("click", "[role=tab]", selectTab);
on("keydown", "[role=tab]", (tab, event) => {
  const tabs = [...tab.parentElement.children];
  const step = { ArrowDown: 1, ArrowRight: 1, ArrowUp: -1, ArrowLeft: -1 }[event.key];
  if (!step) return;
  event.preventDefault();
  const next = tabs.at((tabs.indexOf(tab) + step) % tabs.length);
  selectTab(next);
  next.focus();
});

// Work in progress

/** Swaps in a region's new state, keeping what is unfolded and where the focus is. */
function refresh(region, fresh) {
  for (const fold of all("details[id]", region)) {
    fresh.querySelector(`#${fold.id}`)?.toggleAttribute("open", fold.open);
  }
  if (fresh.isEqualNode(region)) return;
  const controls = (root) => all("a, button, summary", root);
  const focused = controls(region).indexOf(document.activeElement);
  const { id } = document.activeElement;
  region.replaceWith(fresh);
  if (focused >= 0) (document.getElementById(id) ?? controls(fresh)[focused])?.focus({ preventScroll: true });
}

let pressed = false;
for (const type of ["pointerdown", "pointerup", "pointercancel"]) {
  addEventListener(type, () => (pressed = type === "pointerdown"));
}

for (let trouble = []; document.querySelector("[data-live]"); ) {
  await pause(700);
  if (document.hidden) continue;
  const response = await fetch(location.href, { headers: IN_PAGE }).catch(() => null);
  if (response?.headers.has("X-Go")) location.assign(response.headers.get("X-Go"));
  const content = await markup(response).catch(() => null);
  for (const note of trouble) note.remove();
  trouble = response?.ok ? [] : content ? [...content.children] : [offlineNote()];
  toasts.append(...trouble);
  // A swap would lose a click that has begun, or text that is being selected.
  if (pressed || !getSelection().isCollapsed) continue;
  for (const region of all("[data-live]")) {
    const fresh = content?.getElementById(region.id);
    if (fresh) refresh(region, fresh);
  }
}
