// Starts igv.js, and connects its search box, the address bar and the messages to the server.

import { installImageExport } from "./image.js";
import { arrangeLabels, escapeHtml } from "./labels.js";

const STATUS_INTERVAL_MS = 2000;
const REPAINT_DELAY_MS = 150;
const STOPPED_MESSAGE = "The server has stopped. Run genoscan view again, and open the address that it prints.";

function showMessage(text) {
  const element = document.getElementById("message");
  element.textContent = text;
  element.hidden = !text;
}

async function fetchJson(url) {
  const response = await fetch(url).catch(() => Promise.reject(new Error(STOPPED_MESSAGE)));
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

// Returns the loci, or null after showing why the text names none.
async function findLoci(baseUrl, text) {
  try {
    const { loci, message } = await fetchJson(`${baseUrl}/search?${new URLSearchParams({ text })}`);
    showMessage(message);
    return loci.length ? loci : null;
  } catch (error) {
    showMessage(error.message);
    return null;
  }
}

function formatLocus({ chr, start, end }) {
  return `${chr}:${Math.round(start) + 1}-${Math.round(end)}`;
}

function listVisibleLoci(browser) {
  return browser.referenceFrameList.map(({ chr, start, end }) => {
    const contigLength = browser.genome.getChromosome(chr).bpLength;
    return formatLocus({ chr, start: Math.max(start, 0), end: Math.min(end, contigLength) });
  });
}

function readAddress(url) {
  return new URLSearchParams(new URL(url).hash.slice(1)).get("locus");
}

function writeAddress(browser) {
  const encoded = encodeURIComponent(listVisibleLoci(browser).join(" ")).replaceAll("%3A", ":");
  history.replaceState(null, "", `#locus=${encoded}`);
}

function describeFeature(track, feature) {
  const fields = track.config.popupFields.map(([field, label]) => [label, feature[field]]);
  const rows = [["position", formatLocus(feature)], ...fields];
  return rows.filter(([, value]) => value !== undefined && value !== "" && value !== ".");
}

// igv.js would read the values as HTML, and show BED's obligatory score where the input has none.
function formatPopup(track, defaultRows, _position, features) {
  const namedRows = (defaultRows ?? []).filter((row) => row.name !== undefined);
  const groups = track.config.popupFields
    ? features.map((feature) => describeFeature(track, feature))
    : [namedRows.map(({ name, value }) => [name.replace(/:(&nbsp;)*$/, "").toLowerCase(), value])];
  const formatRow = ([label, value]) => `<div><b>${escapeHtml(label)}</b> ${escapeHtml(value)}</div>`;
  return groups.map((rows) => rows.map(formatRow).join("")).join("<hr>") || false;
}

function monitorServer(browser, baseUrl) {
  let failure = null;
  async function checkStatus() {
    const previousFailure = failure;
    failure = await fetchJson(`${baseUrl}/status`).then(
      () => null,
      (error) => error.message,
    );
    if (failure || previousFailure) showMessage(failure);
    return !failure;
  }
  setInterval(checkStatus, STATUS_INTERVAL_MS);
  // Each track would report the failed request in a dialog of its own.
  const presentAlert = browser.alert.present.bind(browser.alert);
  browser.alert.present = async (...parameters) => (await checkStatus()) && presentAlert(...parameters);
}

async function createBrowser(element) {
  const { baseUrl, ...options } = await fetchJson("session.json");
  document.title = `${options.reference.name} - genoscan`;
  const bookmark = readAddress(location.href);
  const loci = (bookmark && (await findLoci(baseUrl, bookmark))) || [options.locus];
  const browser = await igv.createBrowser(element, { ...options, locus: loci[0] });
  if (loci.length > 1) await browser.updateLoci(loci);

  browser.search = async (text) => browser.updateLoci(await findLoci(baseUrl, text));
  browser.navbar.doSearch = browser.search;
  browser.on("trackclick", formatPopup);
  arrangeLabels(browser);
  installImageExport(browser, () => listVisibleLoci(browser));
  monitorServer(browser, baseUrl);

  let timer;
  browser.on("locuschange", () => {
    clearTimeout(timer);
    timer = setTimeout(() => {
      writeAddress(browser);
      browser.repaintViews(); // the labels depend on the viewport's edges
    }, REPAINT_DELAY_MS);
  });
  window.addEventListener("hashchange", ({ newURL }) => readAddress(newURL) && browser.search(readAddress(newURL)));
  writeAddress(browser);
  return browser;
}

window.browserReady = createBrowser(document.getElementById("tracks"));
window.browserReady.catch((error) => showMessage(`Cannot show the tracks: ${error.message}`));
