// The reviewer's commands.

// Give `movedRows` the `assignment`, and mark all the rows of their section as checked.
function moveRows(movedRows, assignment) {
  const section = movedRows[0].section;
  const assignments = new Map(getJudgedRows(section).map((row) => [row, getAssignment(row)]));
  for (const row of movedRows) assignments.set(row, assignment);
  const edits = [...assignments].map(([row, assignment]) => {
    return { row, assignment, isChecked: true, isPinned: true };
  });
  applyEdits(edits, section);
  renderPage();
  selectSection(section);
  if (movedRows[0].section === section) scrollToRow(movedRows[0]);
  else scrollToSection(section);
}

// Unchecking changes no assignment. Where images were regrouped, all pinned rows stay pinned,
// because a panorama is defined by all of its images.
function setSectionChecked(section, isChecked) {
  const judgedRows = getJudgedRows(section);
  const isRegrouped = canRegroup(section) && [...section.initialRows, ...judgedRows].some(isCorrected);
  const edits = judgedRows.map(getCurrentEdit).map((edit) => {
    return { ...edit, isChecked, isPinned: isChecked || (isRegrouped && edit.isPinned) };
  });
  applyEdits(edits, section);
  renderPage();
  focusCursor();
}

// Remove `row` from its panorama, or return it to its initial panorama or its section's first.
function flipLabel(row) {
  const panorama = getInitialAssignment(row) ?? row.initialSection.assignments[0];
  const assignment = getAssignmentName(row) ? review.outlier_assignment : panorama;
  if (assignment) moveRows([row], assignment);
  else openMovePicker(row);
}

// Return an assignment for a new panorama that starts with `row`. Groups are named after an image,
// so there the search starts at the name of `row`.
function findUnusedAssignment(row) {
  const usedNames = new Set(rows.filter((other) => other.scope === row.scope).map(getAssignmentName));
  const { spare_assignments: spareAssignments, initialRows } = row.initialSection;
  const startIndex = review.main_panorama_name === null ? initialRows.indexOf(row) : 0;
  const candidates = [...spareAssignments.slice(startIndex), ...sections.flatMap((section) => section.spare_assignments)];
  return candidates.find((assignment) => !usedNames.has(assignment.name));
}

function splitPanoramaBefore(row) {
  const index = row.block.rows.indexOf(row);
  if (getAssignmentName(row) && index > 0) moveRows(row.block.rows.slice(index), findUnusedAssignment(row));
}

// The main panorama of a series is always the destination, so that it is never left empty.
function joinPanoramas(block, otherBlock) {
  if (block.assignment.name === review.main_panorama_name) moveRows(otherBlock.rows, block.assignment);
  else moveRows(block.rows, otherBlock.assignment);
}

function undoLastAction() {
  const section = revertLastEdits();
  renderPage();
  if (section && getVisibleFraction(section) < MIN_VISIBLE_FRACTION) scrollToSection(section);
  else if (section) selectSection(section);
  focusCursor();
}

// A lone surrogate in `lines` encodes a non-UTF-8 byte of a file name (Python's surrogateescape).
function downloadFile(fileName, lines) {
  const parts = lines.join("").split(/([\udc80-\udcff])/u);
  const blobParts = parts.map((part, index) => (index % 2 ? Uint8Array.of(part.charCodeAt(0) & 255) : part));
  const href = URL.createObjectURL(new Blob(blobParts, { type: "application/octet-stream" }));
  createElement("a", { href, download: fileName }).click();
}

function saveCsv() {
  const lines = rows.map((row) => row.head + (getOverride(row)?.tail ?? row.tail));
  downloadFile("reviewed.csv", [review.csv_header, ...lines]);
  markSaved();
  renderProgress();
}

function saveContestList() {
  const outliers = rows.filter((row) => isJudged(row) && getAssignmentName(row) !== review.main_panorama_name);
  downloadFile("reviewed.txt", outliers.map((row) => row.listLine));
}
