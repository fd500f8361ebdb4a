// The section and the row that keyboard commands act on. The section is always in the viewport.
const MIN_VISIBLE_HEIGHT = 40; // pixels, for a section to count as in the viewport
const MIN_VISIBLE_FRACTION = 0.6; // for a section to be preferred over the largest visible one
const KEEP_SELECTION_FRACTION = 0.9; // above which scrolling leaves the selection unchanged
const SCROLL_MARGIN = 8; // pixels around a card that is scrolled into view
const cursor = { section: undefined, row: undefined };
const getViewportTop = () => document.querySelector("header").getBoundingClientRect().bottom;

function selectSection(section) {
  if (section === cursor.section) return;
  cursor.section?.element.classList.remove("current");
  section?.element.classList.add("current");
  Object.assign(cursor, { section, row: undefined });
}

function selectRow(row) {
  selectSection(row.section);
  cursor.row = row;
}

function focusCursor() {
  (cursor.row?.cardElement ?? cursor.section?.element)?.focus({ preventScroll: true });
}

function getVisibleHeight(section) {
  const { top, bottom } = section.element.getBoundingClientRect();
  return Math.min(bottom, innerHeight) - Math.max(top, getViewportTop());
}

// Return the visible height as a fraction of the section or the viewport, whichever is smaller.
function getVisibleFraction(section) {
  return getVisibleHeight(section) / Math.min(section.element.offsetHeight, innerHeight - getViewportTop());
}

function isRowVisible(row) {
  const { top, bottom } = row.cardElement.getBoundingClientRect();
  return bottom > getViewportTop() && top < innerHeight;
}

// Select the first section that is mostly visible, or else the one with the largest visible height.
function syncCursorToViewport() {
  if (cursor.section && getVisibleFraction(cursor.section) > KEEP_SELECTION_FRACTION) return;
  const visibleSections = sections.filter((section) => getVisibleHeight(section) > MIN_VISIBLE_HEIGHT);
  const targetSection =
    visibleSections.find((section) => getVisibleFraction(section) > MIN_VISIBLE_FRACTION) ??
    visibleSections.toSorted((a, b) => getVisibleHeight(b) - getVisibleHeight(a))[0];
  if (targetSection === cursor.section) return;
  selectSection(targetSection);
  if (document.activeElement.closest("section")) document.activeElement.blur();
}

function scrollToSection(section) {
  selectSection(section);
  cursor.row = undefined;
  scrollBy(0, section.element.getBoundingClientRect().top - getViewportTop());
  focusCursor();
}

function scrollToRow(row) {
  selectRow(row);
  const { top, bottom } = row.figureElement.getBoundingClientRect();
  scrollBy(0, Math.min(top - getViewportTop() - SCROLL_MARGIN, Math.max(bottom - innerHeight + SCROLL_MARGIN, 0)));
  focusCursor();
}

function moveSectionCursor(offset) {
  const index = cursor.section ? sections.indexOf(cursor.section) + offset : 0;
  scrollToSection(sections[Math.min(Math.max(index, 0), sections.length - 1)]);
}

// At either end of the section, move to the adjacent section.
function moveRowCursor(offset) {
  const judgedRows = getJudgedRows(cursor.section);
  const nextRow = judgedRows[judgedRows.indexOf(cursor.row) + offset];
  if (nextRow) scrollToRow(nextRow);
  else moveSectionCursor(offset);
}

// Return the selected row, or else the row of the selected section with the lowest confidence.
function getTargetRow() {
  return cursor.row ?? getJudgedRows(cursor.section).sort((a, b) => b.errorProbability - a.errorProbability)[0];
}
