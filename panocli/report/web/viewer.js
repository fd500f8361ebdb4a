// The full-window viewer, which displays one image alone or edge to edge with a neighbour.
const SIDES = ["right", "bottom", "left", "top"];
const NO_NEIGHBOUR = -1;
const viewer = { row: undefined, neighbourIndex: NO_NEIGHBOUR, sideOffset: 0 };

// Start with the embedded thumbnail, and switch to the first of `row.original_urls` that loads.
function createFullSizeImage(row, className) {
  const image = createElement("img", { src: row.thumbnail_url, alt: row.image, className });
  const loadFirstUrl = ([url, ...fallbackUrls]) => {
    if (!url) return;
    const onload = () => (image.src = url);
    createElement("img", { onload, onerror: () => loadFirstUrl(fallbackUrls), src: url });
  };
  loadFirstUrl(row.original_urls);
  return image;
}

function renderViewer() {
  const { row, neighbourIndex, sideOffset } = viewer;
  const [neighbourRowIndex, predictedSide] = row.neighbours[neighbourIndex] ?? [];
  const neighbour = rows[neighbourRowIndex];
  const side = neighbour ? SIDES[(SIDES.indexOf(predictedSide) + sideOffset) % SIDES.length] : "single";
  const neighbourText = neighbour ? ` · at its ${side}: ${neighbour.image}, ${getAssignment(neighbour).label}` : "";
  getElement("viewer-title").textContent = `${row.image}: ${row.labelElement.textContent}${neighbourText}`;
  getElement("viewer-explanation").textContent = row.explanation;
  const container = getElement("viewer-images");
  container.className = side;
  container.replaceChildren(createFullSizeImage(row, "selected"));
  if (neighbour) container.append(createFullSizeImage(neighbour, "neighbour"));
}

function openViewer(row, withNeighbour) {
  if (!row?.thumbnail_url) return;
  selectRow(row);
  Object.assign(viewer, { row, neighbourIndex: withNeighbour ? 0 : NO_NEIGHBOUR, sideOffset: 0 });
  renderViewer();
  if (!getElement("viewer").open) getElement("viewer").showModal();
}

const closeViewer = () => getElement("viewer").close();

// Display the image `offset` positions further in the section, wrapping around at its ends.
function viewAdjacentImage(offset) {
  const viewableRows = getSectionRows(viewer.row.section).filter((row) => row.thumbnail_url);
  const index = (viewableRows.indexOf(viewer.row) + offset) % viewableRows.length;
  openViewer(viewableRows.at(index), viewer.neighbourIndex !== NO_NEIGHBOUR);
}

function viewNextNeighbour() {
  const nextIndex = viewer.neighbourIndex + 1;
  viewer.neighbourIndex = nextIndex < viewer.row.neighbours.length ? nextIndex : NO_NEIGHBOUR;
  viewer.sideOffset = 0;
}

const viewerKeyBindings = {
  ArrowLeft: () => viewAdjacentImage(-1),
  ArrowRight: () => viewAdjacentImage(1),
  " ": () => isJudged(viewer.row) && flipLabel(viewer.row),
  n: viewNextNeighbour,
  r: () => viewer.sideOffset++,
  u: undoLastAction,
  v: closeViewer,
  Enter: closeViewer,
  Escape: closeViewer,
};

function handleViewerKey(key) {
  viewerKeyBindings[key]();
  renderViewer();
}
