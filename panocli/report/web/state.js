// The reviewer's edits: one record for each edited image, in localStorage. Records are keyed by
// the data directory and the image's name and size, so that all pages and tabs share them.
//
// A record always overrides the page's rows, which may be older than it or come from an older
// saved file. Only `initializeState`, on page load, lets other sources change a record.
const EMPTY_RECORD = Object.freeze({
  assignment: null, // saved as a reviewed row; null defers to the page's row
  isChecked: false, // the checkbox; independent of the assignment
  savedName: null, // the assignment's name in the last saved file, or null if not reviewed there
  knownNames: [], // every name that was saved or seen as reviewed, which a rerun may bring back
  legacyName: null, // the name last imported from the storage format of version 0.2.0
});
const legacyStorageKey = getElement("review").dataset.storage;
const storageKey = `${legacyStorageKey}-2`;
const state = { records: {}, isPersistent: true, undoStack: [] };

function readStorage(key) {
  try {
    return JSON.parse(localStorage.getItem(key)) ?? {};
  } catch {
    state.isPersistent = false;
    return {};
  }
}

// After a failed write, the records in memory are newer than the stored ones.
function loadRecords() {
  if (state.isPersistent) state.records = readStorage(storageKey);
}

// Run `update` on the latest records, which another tab may have changed, and store the result.
function updateRecords(update) {
  loadRecords();
  update();
  try {
    localStorage.setItem(storageKey, JSON.stringify(state.records));
  } catch {
    state.isPersistent = false;
  }
}

const getRecord = (row) => (isJudged(row) ? state.records[row.key] : undefined);
const addName = (names, name) => (name === null || names.includes(name) ? names : [...names, name]);

function getOrCreateRecord(row) {
  const savedName = row.isReviewed ? row.assignmentName : null;
  const knownNames = addName([], savedName);
  return (state.records[row.key] ??= { ...EMPTY_RECORD, isChecked: row.isReviewed, savedName, knownNames });
}

function setSavedName(record, name) {
  record.savedName = name;
  record.knownNames = addName(record.knownNames, name);
}

const getOverride = (row) => getRecord(row)?.assignment ?? null;

function getAssignment(row) {
  return getOverride(row) ?? getInitialAssignment(row) ?? review.outlier_assignment;
}

const getAssignmentName = (row) => getOverride(row)?.name ?? row.assignmentName;
const isChecked = (row) => getRecord(row)?.isChecked ?? row.isReviewed;
const isCorrected = (row) => getAssignmentName(row) !== row.assignmentName;
const getReviewedName = (row) => getOverride(row)?.name ?? (row.isReviewed ? row.assignmentName : null);

function isUnsaved(row) {
  const record = getRecord(row);
  if (!record || (row.isReviewed && !record.assignment)) return false;
  return getReviewedName(row) !== record.savedName;
}

// An edit is `{ row, assignment, isChecked, isPinned }`. `isPinned` saves the row as reviewed even
// if the assignment is the one that the run predicted.
function getCurrentEdit(row) {
  return { row, assignment: getAssignment(row), isChecked: isChecked(row), isPinned: getOverride(row) !== null };
}

// Reruns keep reviewed rows, so a name that was ever saved must be overridden, not just omitted.
function writeEdit({ row, assignment, isChecked, isPinned }) {
  const record = getOrCreateRecord(row);
  const hasConflict = [row.assignmentName, ...record.knownNames].some((name) => name !== assignment.name);
  record.assignment = isPinned || hasConflict || row.isReviewed ? assignment : null;
  record.isChecked = isChecked;
}

function applyEdits(edits, section) {
  updateRecords(() => {
    state.undoStack.push({ edits: edits.map(({ row }) => getCurrentEdit(row)), section });
    edits.forEach(writeEdit);
  });
}

// Revert the last `applyEdits`, and return its section.
function revertLastEdits() {
  const entry = state.undoStack.pop();
  updateRecords(() => entry?.edits.forEach(writeEdit));
  return entry?.section;
}

function markSaved() {
  updateRecords(() => {
    for (const row of rows.filter(getRecord)) setSavedName(getRecord(row), getReviewedName(row));
  });
}

// Version 0.2.0 stored `{ chosen, saved }`. That item stays, since its pages may still be in use.
function importLegacyEdit(row, { chosen = {}, saved = {} }) {
  const legacyEdit = chosen[row.key];
  if (!legacyEdit || legacyEdit.place.name === getRecord(row)?.legacyName) return;
  const record = (state.records[row.key] ??= { ...EMPTY_RECORD });
  Object.assign(record, { assignment: legacyEdit.place, isChecked: true, legacyName: legacyEdit.place.name });
  if (row.isReviewed && legacyEdit.over === row.tail) setSavedName(record, row.assignmentName);
  if (row.key in saved) setSavedName(record, saved[row.key]);
}

// A reviewed name that this browser has never saved or seen was edited elsewhere, such as in a
// spreadsheet. It replaces a saved assignment, but not an unsaved one.
function importExternalReview(row) {
  const record = getRecord(row);
  if (!record || !row.isReviewed || record.knownNames.includes(row.assignmentName)) return;
  if (!isUnsaved(row)) Object.assign(record, { assignment: null, isChecked: true });
  setSavedName(record, row.assignmentName);
}

function initializeState() {
  const legacyState = readStorage(legacyStorageKey);
  updateRecords(() => {
    for (const row of rows.filter(isJudged)) {
      importLegacyEdit(row, legacyState);
      importExternalReview(row);
    }
  });
}
