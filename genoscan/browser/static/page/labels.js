// Keeps every label whole, and off the data.

const LABEL_BAND_PIXELS = 24; // above each track's data, for its name
const LABEL_GAP_PIXELS = 4;
const LABEL_BASELINE_PIXELS = 25; // below the top of a feature

const STYLE = `
  .igv-track-label { max-width: none !important; left: 0 !important; top: 2px !important; margin: 0 !important;
    padding: 0 2px !important; height: 18px !important; line-height: 18px !important; border: none !important; }
  .igv-search-container { width: 310px !important; }
  .igv-search-container input { width: 290px !important; }
  .igv-ui-popover > div:last-child { max-height: 400px !important; }
  .igv-ui-popover > div:last-child > div { white-space: normal !important; overflow-wrap: anywhere; }
`;

export function escapeHtml(text) {
  return String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;");
}

// Returns the viewport's edges on the canvas, which extends past them on both sides.
function getVisibleRange({ referenceFrame, bpStart, bpPerPixel, viewport }) {
  const left = (referenceFrame.start - bpStart) / bpPerPixel;
  return [left, left + viewport.viewportElement.clientWidth];
}

function drawBelowBand(context, draw) {
  context.save();
  context.translate(0, LABEL_BAND_PIXELS);
  draw();
  context.restore();
}

function reserveSignalBand(track) {
  const [draw, paintAxis] = [track.draw.bind(track), track.paintAxis.bind(track)];
  track.draw = (options) =>
    drawBelowBand(options.context, () => draw({ ...options, pixelHeight: options.pixelHeight - LABEL_BAND_PIXELS }));
  Object.defineProperty(track, "paintAxis", {
    value: (context, width, height) => {
      context.clearRect(0, 0, width, height);
      drawBelowBand(context, () => paintAxis(context, width, height - LABEL_BAND_PIXELS));
    },
  });
  track.trackView.paintAxis();
}

function drawFeatureLabel(track, feature, context, options) {
  const [left, right] = getVisibleRange(options);
  const start = Math.max(left, (feature.start - options.bpStart) / options.bpPerPixel);
  const end = Math.min(right, (feature.end - options.bpStart) / options.bpPerPixel);
  const { width } = context.measureText(feature.name);
  const x = Math.max(left + 1, Math.min((start + end - width) / 2, right - width - 1));
  const row = track.displayMode === "EXPANDED" ? feature.row : 0;
  if (start >= end || x < options.rowLastLabelX[row] + LABEL_GAP_PIXELS) return;
  options.rowLastLabelX[row] = x + width;
  context.fillStyle = track.getColorForFeature(feature);
  context.fillText(feature.name, x, track.margin + row * track.expandedRowHeight + LABEL_BASELINE_PIXELS);
}

function reserveFeatureBand(track) {
  const render = track.render.bind(track);
  track.margin = LABEL_BAND_PIXELS;
  track.render = (feature, bpStart, bpPerPixel, pixelHeight, context, options) => {
    render(feature, bpStart, bpPerPixel, pixelHeight, context, { ...options, drawLabel: false });
    if (track.config.showNames && track.displayMode !== "SQUISHED" && feature.name !== ".") {
      drawFeatureLabel(track, feature, context, options);
    }
  };
  track.trackView.checkContentHeight();
}

function omitClippedTicks(ruler) {
  const draw = ruler.draw.bind(ruler);
  ruler.draw = (options) => {
    const { context } = options;
    const [left, right] = getVisibleRange(options);
    const fillText = context.fillText.bind(context);
    context.fillText = (text, x, y) => x >= left && x + context.measureText(text).width <= right && fillText(text, x, y);
    draw(options);
    delete context.fillText;
  };
}

// igv.js reads a contig's name as HTML in the label of a split view.
function escapeSplitViewLabels(browser) {
  const prototype = Object.getPrototypeOf(browser.referenceFrameList[0]);
  for (const name of ["getMultiLocusLabel", "getMultiLocusLabelBPLengthOnly", "getMultiLocusLabelLocusOnly"]) {
    const getLabel = prototype[name];
    prototype[name] = function (pixels) {
      return getLabel.call(this, pixels).replaceAll("<", "&lt;");
    };
  }
}

// In a saved image, igv.js would frame a track's name and clip it to a box of another font.
function unframeExportedLabels(viewport) {
  Object.getPrototypeOf(viewport).renderTrackLabelSVG = function (context, x, y) {
    context.save();
    Object.assign(context, { font: "12px Arial", fillStyle: "black", textAlign: "left" });
    context.fillText(this.trackLabelElement.textContent, x + 2, y + 14);
    context.restore();
  };
}

export function arrangeLabels(browser) {
  browser.root.appendChild(document.createElement("style")).textContent = STYLE;
  browser.findTracks("type", "wig").forEach(reserveSignalBand);
  browser.findTracks("type", "annotation").forEach(reserveFeatureBand);
  browser.findTracks("type", "ruler").forEach(omitClippedTicks);
  unframeExportedLabels(browser.referenceFrameList[0].viewport);
  escapeSplitViewLabels(browser);
  browser.repaintViews();
}
