// The dialog that selects the destination panorama of a move or a join.
const MAX_OPTION_THUMBNAILS = 5;
const SUGGESTED_OPTION_COUNT = 3; // panoramas that are listed before "new" and "none"

// Return the other panoramas in the scope of `row`: first those that hold a neighbour of `row` or
// of its block, then those of its section, then the rest.
function getCandidateBlocks(row) {
  const blockRows = row.block.rows.toSorted((a, b) => (b === row) - (a === row));
  const neighbourBlocks = blockRows.flatMap(({ neighbours }) => neighbours.map(([index]) => rows[index].block));
  const scopeBlocks = sections.filter((section) => section.scope === row.scope).flatMap(getBlocks);
  const blocks = new Set([...neighbourBlocks, ...getBlocks(row.section), ...scopeBlocks]);
  return [...blocks].filter((block) => block.assignment.name && block !== row.block);
}

function createPickerOption(label, previewRows, onSelect) {
  const thumbnailUrls = previewRows.map((row) => row.thumbnail_url).filter(Boolean).slice(0, MAX_OPTION_THUMBNAILS);
  const images = thumbnailUrls.map((src) => createElement("img", { src, alt: "", loading: "lazy" }));
  const onclick = () => {
    getElement("picker").close();
    onSelect();
  };
  return createElement("button", { onclick }, createElement("span", {}, label), ...images);
}

function openPicker(title, options) {
  getElement("picker-title").textContent = title;
  getElement("picker-filter").value = "";
  getElement("picker-options").replaceChildren(...options);
  getElement("picker").showModal();
  options[0]?.focus();
}

function openMovePicker(row) {
  const options = getCandidateBlocks(row).map((block) => {
    return createPickerOption(block.assignment.label, block.rows, () => moveRows([row], block.assignment));
  });
  const newOption = createPickerOption("A new panorama", [], () => moveRows([row], findUnusedAssignment(row)));
  const outlierOption = createPickerOption("No panorama", [], () => moveRows([row], review.outlier_assignment));
  openPicker(`Move ${row.image} to`, options.toSpliced(SUGGESTED_OPTION_COUNT, 0, newOption, outlierOption));
}

function openJoinPicker(row) {
  if (!getAssignmentName(row)) return;
  const options = getCandidateBlocks(row).map((block) => {
    return createPickerOption(block.assignment.label, block.rows, () => joinPanoramas(row.block, block));
  });
  openPicker(options.length ? "Join this panorama with" : "There is no other panorama to join.", options);
}

function filterPickerOptions() {
  const query = getElement("picker-filter").value.toLowerCase();
  for (const option of getElement("picker-options").children) {
    option.hidden = !option.textContent.toLowerCase().includes(query);
  }
}

function movePickerFocus(offset) {
  const visibleOptions = getElement("picker-options").querySelectorAll("button:not([hidden])");
  const focusableElements = [getElement("picker-filter"), ...visibleOptions];
  focusableElements[focusableElements.indexOf(document.activeElement) + offset]?.focus();
}
