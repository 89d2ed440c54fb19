// Saved images: igv.js's own name no contig, and have only the screen's resolution.

const CAPTION_PIXELS = 26;
const PNG_SCALE = 4; // 384 dots per inch at the size on screen
const MAX_CANVAS_PIXELS = 16000;

function createCaptionedSvg(browser, caption) {
  const svg = new DOMParser().parseFromString(browser.toSVG(), "image/svg+xml").documentElement;
  const width = Math.ceil(svg.getAttribute("width"));
  const height = Math.ceil(svg.getAttribute("height")) + CAPTION_PIXELS;
  const setAttributes = (element, attributes) => {
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    return element;
  };
  const createElement = (tag, attributes) => setAttributes(document.createElementNS(svg.namespaceURI, tag), attributes);
  setAttributes(svg, { width, height, viewBox: `0 ${-CAPTION_PIXELS} ${width} ${height}` });
  svg.prepend(createElement("rect", { y: -CAPTION_PIXELS, width, height, fill: "white" }));
  const text = createElement("text", { x: 54, y: -8, "font-family": "Arial, sans-serif", "font-size": 14 });
  svg.appendChild(text).textContent = caption;
  return new Blob([new XMLSerializer().serializeToString(svg)], { type: "image/svg+xml" });
}

async function renderPng(svgBlob) {
  const image = new Image();
  image.src = URL.createObjectURL(svgBlob);
  await image.decode();
  const scale = Math.min(PNG_SCALE, MAX_CANVAS_PIXELS / Math.max(image.width, image.height));
  const canvas = new OffscreenCanvas(image.width * scale, image.height * scale);
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  URL.revokeObjectURL(image.src);
  return canvas.convertToBlob();
}

function downloadBlob(blob, download) {
  const href = URL.createObjectURL(blob);
  Object.assign(document.createElement("a"), { href, download }).click();
  URL.revokeObjectURL(href);
}

export function installImageExport(browser, listLoci) {
  const createSvg = () => createCaptionedSvg(browser, `${listLoci().join(", ")} (${browser.genome.name})`);
  const formatFileName = (suffix) => listLoci()[0].replace(/[^\w.-]/g, "_") + suffix;
  browser.saveSVGtoFile = () => downloadBlob(createSvg(), formatFileName(".svg"));
  browser.savePNGtoFile = async () => downloadBlob(await renderPng(createSvg()), formatFileName(".png"));
}
