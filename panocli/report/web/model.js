// The data that `page.py` embeds in the page. Edits never change it; see `state.js`.
const getElement = (id) => document.getElementById(id);
const review = JSON.parse(getElement("review").textContent);
const sections = review.sections;
const rows = review.rows.map((fields) => {
  const [head, tail, fileSize, scope, assignmentName, errorProbability, isReviewed, listLine] = fields;
  return { key: `${head}${fileSize}`, head, tail, scope, assignmentName, errorProbability, isReviewed, listLine };
});

// An assignment puts an image into a panorama, or into none if its name is empty. Names are unique
// within a scope: one series, or all the groups.
const getAssignmentKey = (scope, name) => JSON.stringify([scope, name]);
const initialAssignments = new Map();
for (const section of sections) {
  for (const card of section.cards) {
    Object.assign(rows[card.row_index], card, { initialSection: section });
  }
  section.initialRows = section.cards.map((card) => rows[card.row_index]);
  section.scope = section.initialRows[0]?.scope;
  for (const assignment of section.assignments) {
    initialAssignments.set(getAssignmentKey(section.scope, assignment.name), { assignment, section });
  }
}
const displayedRows = sections.flatMap((section) => section.initialRows);
const isJudged = (row) => row.assignmentName !== null;
const canRegroup = (section) => section.spare_assignments.length > 0;

// Return the panorama that the run gave `row`, or undefined if it has none on this page.
function getInitialAssignment(row) {
  return initialAssignments.get(getAssignmentKey(row.scope, row.assignmentName))?.assignment;
}
