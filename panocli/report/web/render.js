// Render the state. Cards are created once; later renders only move and relabel them.
function createElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function createToolButton(text, title, onclick) {
  return createElement("button", { className: "tool", textContent: text, title, tabIndex: -1, onclick });
}

function createCard(row) {
  const confidenceText = row.confidence === null || row.isReviewed ? "" : ` ${(100 * row.confidence).toFixed(2)}%`;
  row.labelElement = createElement("b", { className: "label" });
  row.shortcutElement = createElement("kbd");
  row.cardElement = createElement(
    "button",
    { className: "card", disabled: !isJudged(row), onclick: () => flipLabel(row) },
    row.thumbnail_url ? createElement("img", { src: row.thumbnail_url, alt: "", loading: "lazy" }) : "",
    createElement("span", {}, row.shortcutElement, " ", row.labelElement, createElement("i", {}, confidenceText)),
    row.error_text ? createElement("b", { className: "prediction-error" }, row.error_text) : "",
    createElement("code", {}, row.image),
    createElement("small", {}, row.explanation),
  );
  const toolbar = createElement("p", { className: "toolbar" });
  if (row.thumbnail_url) {
    toolbar.append(createToolButton("View", "A closer look (V)", () => openViewer(row, false)));
  }
  if (row.neighbours.length) {
    toolbar.append(createToolButton("Beside", "Edge to edge (N)", () => openViewer(row, true)));
  }
  if (canRegroup(row.initialSection) && isJudged(row)) {
    row.splitButton = createToolButton("Split", "Before this picture (S)", () => splitPanoramaBefore(row));
    toolbar.append(createToolButton("Move", "To another panorama (M)", () => openMovePicker(row)), row.splitButton);
  }
  row.figureElement = createElement("figure", {}, row.cardElement, toolbar);
  row.figureElement.addEventListener("focusin", () => selectRow(row));
}

function createSection(section) {
  section.initialRows.forEach(createCard);
  section.checkbox = createElement("input", { type: "checkbox", tabIndex: -1 });
  section.checkbox.onchange = () => setSectionChecked(section, section.checkbox.checked);
  section.blocksElement = createElement("div", { className: "blocks" });
  const heading = createElement(
    "h3",
    {},
    `${section.title} `,
    createElement("span", { className: "name" }, section.name),
    section.note ? createElement("em", {}, section.note) : "",
    createElement("label", {}, section.checkbox, " checked"),
  );
  section.element = createElement("section", { tabIndex: -1 }, heading, section.blocksElement);
  section.element.addEventListener("focusin", () => selectSection(section));
  return section.element;
}

// Set `row.section` and `row.block` from the current assignments. A block holds a section's rows
// of one assignment. A new panorama is displayed in the initial section of its first row.
function groupRowsIntoBlocks() {
  const sectionsByKey = new Map([...initialAssignments].map(([key, { section }]) => [key, section]));
  for (const section of sections) {
    section.blocks = new Map(section.assignments.map((assignment) => [assignment.name, { assignment, rows: [] }]));
  }
  for (const row of displayedRows) {
    const assignment = getAssignment(row);
    const key = getAssignmentKey(row.scope, assignment.name);
    if (assignment.name && !sectionsByKey.has(key)) sectionsByKey.set(key, row.initialSection);
    row.section = sectionsByKey.get(key) ?? row.initialSection;
    const blocks = row.section.blocks;
    if (!blocks.has(assignment.name)) blocks.set(assignment.name, { assignment, rows: [] });
    row.block = blocks.get(assignment.name);
    row.block.rows.push(row);
  }
}

// Return the non-empty blocks of `section`, with the outliers last.
function getBlocks(section) {
  const blocks = [...section.blocks.values()].filter((block) => block.rows.length);
  return blocks.sort((a, b) => !a.assignment.name - !b.assignment.name);
}

const getSectionRows = (section) => getBlocks(section).flatMap((block) => block.rows);
const getJudgedRows = (section) => getSectionRows(section).filter(isJudged);

// The order is stable under edits, so that a digit key flips the same image each time.
function getRowsInShortcutOrder(section) {
  return [...section.initialRows, ...getSectionRows(section).filter((row) => row.initialSection !== section)];
}

function renderCard(row) {
  const suffix = isCorrected(row) ? " (corrected)" : row.isReviewed ? " (reviewed)" : "";
  const { name, label } = getAssignment(row);
  row.labelElement.textContent = isJudged(row) ? `${name ? "✓" : "✗"} ${label}${suffix}` : "No label";
  row.shortcutElement.textContent = getRowsInShortcutOrder(row.section).indexOf(row) + 1;
  row.cardElement.classList.toggle("member", isJudged(row) && Boolean(name));
  row.cardElement.classList.toggle("outlier", isJudged(row) && !name);
  row.cardElement.classList.toggle("flipped", isCorrected(row));
  if (row.splitButton) row.splitButton.hidden = !name || row.block.rows[0] === row;
}

function createBlock(section, block) {
  const { name, label } = block.assignment;
  const heading = createElement("h4", {}, name === review.main_panorama_name ? "Panorama" : label);
  if (name && canRegroup(section)) {
    heading.append(createToolButton("Join", "To another panorama (J)", () => openJoinPicker(block.rows[0])));
  }
  const cards = createElement("div", { className: "cards" }, ...block.rows.map((row) => row.figureElement));
  return createElement("div", { className: name ? "block" : "block outliers" }, heading, cards);
}

function renderSection(section) {
  const judgedRows = getJudgedRows(section);
  section.checkbox.checked = judgedRows.every(isChecked);
  section.checkbox.disabled = !judgedRows.length;
  const renderKey = JSON.stringify(getSectionRows(section).map((row) => [row.key, getAssignmentName(row)]));
  if (renderKey === section.renderKey) return;
  section.renderKey = renderKey;
  getSectionRows(section).forEach(renderCard);
  section.blocksElement.replaceChildren(...getBlocks(section).map((block) => createBlock(section, block)));
}

// Format the expected number of wrong labels among the unchecked rows of `countedRows`.
function formatExpectedErrors(countedRows) {
  const errorCount = countedRows.reduce((sum, row) => sum + (isChecked(row) ? 0 : row.errorProbability), 0);
  return errorCount.toFixed(errorCount < 10 ? 1 : 0);
}

function renderProgress() {
  const checkedCount = sections.filter((section) => section.checkbox.checked).length;
  const pageSuffix = displayedRows.length < rows.length ? `, ${formatExpectedErrors(displayedRows)} on this page` : "";
  getElement("progress").textContent =
    `${checkedCount} of ${sections.length} ${review.section_noun} checked, ${rows.filter(isCorrected).length} ` +
    `corrected. About ${formatExpectedErrors(rows)} mistakes left${pageSuffix}.`;
  const hasUnsavedEdits = rows.some(isUnsaved);
  const warning = state.isPersistent ? "Unsaved work" : "Unsaved work, which this browser cannot keep";
  getElement("saving").textContent = hasUnsavedEdits ? warning : "Nothing to save";
  getElement("saving").classList.toggle("unsaved", hasUnsavedEdits);
  getElement("undo").disabled = !state.undoStack.length;
}

function renderPage() {
  groupRowsIntoBlocks();
  sections.forEach(renderSection);
  renderProgress();
}
