// Bind the keys and the buttons, and render the page.
function runRegroupCommand(command) {
  const row = getTargetRow();
  if (row && canRegroup(row.initialSection)) command(row);
}

const openKeyHelp = () => getElement("key-help").showModal();

const sectionKeyBindings = {
  ArrowDown: () => moveSectionCursor(1),
  ArrowUp: () => moveSectionCursor(-1),
  ArrowRight: () => moveRowCursor(1),
  ArrowLeft: () => moveRowCursor(-1),
  " ": () => cursor.row && isJudged(cursor.row) && flipLabel(cursor.row),
  Enter: () => {
    setSectionChecked(cursor.section, true);
    moveSectionCursor(1);
  },
  v: () => openViewer(getTargetRow(), false),
  n: () => openViewer(getTargetRow(), true),
  m: () => runRegroupCommand(openMovePicker),
  j: () => runRegroupCommand(openJoinPicker),
  s: () => cursor.row && runRegroupCommand(splitPanoramaBefore),
};
for (let position = 1; position <= 10; position++) {
  sectionKeyBindings[position % 10] = () => {
    const row = getRowsInShortcutOrder(cursor.section)[position - 1];
    if (row?.section === cursor.section && isJudged(row)) flipLabel(row);
  };
}
const pageKeyBindings = { u: undoLastAction, "?": openKeyHelp };
const controlKeyBindings = { z: undoLastAction, s: saveCsv };
const pickerKeyBindings = { ArrowDown: () => movePickerFocus(1), ArrowUp: () => movePickerFocus(-1) };

// Return the handler of the keydown `event`, or undefined to keep the browser's default action.
function getKeyHandler(event) {
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  if (event.altKey || getElement("key-help").open) return undefined;
  if (getElement("picker").open) return pickerKeyBindings[key];
  if (event.ctrlKey || event.metaKey) return event.shiftKey ? undefined : controlKeyBindings[key];
  if (getElement("viewer").open) return viewerKeyBindings[key] && (() => handleViewerKey(key));
  const activatesButton = ["Enter", " "].includes(key) && event.target.closest("header, summary");
  if (activatesButton || !sectionKeyBindings[key] || !sections.length) return pageKeyBindings[key];
  syncCursorToViewport();
  if (cursor.row && key === " " && !isRowVisible(cursor.row)) return () => scrollToRow(cursor.row);
  return cursor.section ? sectionKeyBindings[key] : () => moveSectionCursor(0);
}

document.addEventListener("keydown", (event) => {
  const handler = getKeyHandler(event);
  if (!handler) return;
  event.preventDefault();
  handler();
});
// The keyup of Space would otherwise activate the focused button a second time.
document.addEventListener("keyup", (event) => {
  if (event.key === " " && event.target.closest("section, #viewer")) event.preventDefault();
});

const headerButtonHandlers = {
  undo: undoLastAction,
  "save-csv": saveCsv,
  "save-list": saveContestList,
  "show-keys": openKeyHelp,
};
for (const [id, handler] of Object.entries(headerButtonHandlers)) {
  getElement(id)?.addEventListener("click", (event) => {
    event.target.blur(); // Otherwise the next Enter would activate this button again.
    handler();
  });
}
for (const button of getElement("viewer").querySelectorAll("button")) {
  button.onclick = () => handleViewerKey(button.dataset.key);
}
getElement("picker-filter").oninput = filterPickerOptions;
getElement("viewer").addEventListener("close", () => cursor.row && scrollToRow(cursor.row));
addEventListener("scroll", () => document.querySelector("dialog[open]") || syncCursorToViewport());
addEventListener("beforeunload", (event) => !state.isPersistent && rows.some(isUnsaved) && event.preventDefault());
// Fired when another tab writes to localStorage.
addEventListener("storage", () => {
  loadRecords();
  renderPage();
});

initializeState();
getElement("sections").append(...sections.map(createSection));
renderPage();
syncCursorToViewport();
