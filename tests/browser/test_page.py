"""The page in a real, headless Chromium."""

import shutil
from contextlib import contextmanager
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.image import imread
from playwright.sync_api import expect, sync_playwright

import genoscan
from tests.browser.helpers import format_gtf, write_bigwig, write_text
from tests.helpers import generate_dna, write_fasta

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not installed")

TIMEOUT_MS = 30_000
expect.set_options(timeout=TIMEOUT_MS)

# Go to a locus, wait for a track's features there, and evaluate an expression of its `viewport`.
WITH_VIEWPORT = """async ([index, locus]) => {
  const browser = await browserReady;
  if (locus) await browser.search(locus);
  await browser.updateViews();
  const viewport = browser.findTracks((track) => track.url?.endsWith(`/tracks/${index}`))[0].trackView.viewports[0];
  while (viewport.isLoading()) await new Promise(requestAnimationFrame);
  return %s;
}"""
GET_FEATURES = WITH_VIEWPORT % "viewport.cachedFeatures.map(({start, end, value, name}) => [start, end, value ?? name])"
GET_EXONS = WITH_VIEWPORT % "viewport.cachedFeatures[0].exons.map(({start, end}) => [start, end])"
GET_BOX = WITH_VIEWPORT % "viewport.viewportElement.getBoundingClientRect().toJSON()"
# Whether the track's name is whole, and how many pixels of data lie in the rows that it occupies, and below them.
INSPECT_LABEL = (
    WITH_VIEWPORT
    % """(() => {
  const label = viewport.trackLabelElement, canvas = viewport.canvas;
  const bottom = label.getBoundingClientRect().bottom - canvas.getBoundingClientRect().top;
  const countPixels = (top, height) => new Uint32Array(
    canvas.getContext("2d").getImageData(0, top, canvas.width, height).data.buffer
  ).filter((pixel) => pixel >>> 24 && (pixel & 0xffffff) !== 0xffffff).length;
  return [label.scrollWidth <= label.clientWidth, countPixels(0, bottom), countPixels(bottom, canvas.height) > 0];
})()"""
)


@pytest.fixture(scope="module")
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@contextmanager
def load_page(chromium, url):
    with chromium.new_context() as context:
        context.set_default_timeout(TIMEOUT_MS)
        # A request for another host would be recorded, but never sent.
        context.route(lambda request_url: not request_url.startswith(url), lambda route: route.abort())
        page, requested_urls, errors = context.new_page(), [], []
        context.on("request", lambda request: requested_urls.append(request.url))
        page.on("pageerror", errors.append)
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.goto(url)
        page.evaluate("browserReady.then(() => null)")
        yield page, errors
        assert any(requested.endswith("/tracks/0") for requested in requested_urls)
        assert all(requested.startswith((url, "blob:", "data:")) for requested in requested_urls)


@contextmanager
def open_page(chromium, genome, *tracks):
    with genoscan.view(genome, tracks, open_browser=False) as viewer, load_page(chromium, viewer.url) as (page, errors):
        yield page
        assert errors == []  # a request that the page's policy blocks is reported here


def type_locus(page, text):
    page.locator(".igv-search-input").fill(text)
    page.locator(".igv-search-input").press("Enter")


def expect_locus(page, text):
    expect(page.locator(".igv-search-input")).to_have_value(text)


def click_track(page, index):
    """Click the middle of a track's first row, and return the lines of the popup."""
    box = page.evaluate(GET_BOX, [index, None])
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + 30)
    popup = page.locator(".igv-track-label-popover:visible, .igv-ui-popover:visible").filter(has_text="position").last
    lines = popup.inner_text().splitlines()
    popup.locator("svg").first.click()
    return lines


@pytest.fixture(scope="module")
def shared_page(chromium, tmp_path_factory):
    """A genome of 3,000 contigs with data on the last one: a bigWig that names it otherwise, sites and genes."""
    directory = tmp_path_factory.mktemp("page")
    lengths = {f"s{index}": 20 for index in range(2999)} | {"chr9": 9000}
    genome = write_fasta(directory / "g.fa", {name: "ACGT" * (length // 4) for name, length in lengths.items()})
    bigwig_path = directory / f"{'a long file name ' * 4}.bw"
    bigwig = write_bigwig(bigwig_path, [1] * 500 + [0.25] * 2000, [*list(lengths.items())[:-1], ("9", 9000)])
    rows = "".join(f"s{index}\t1\t5\t+\t1\t1\tg4\n" for index in range(2999))
    rows += "chr9\t5000\t6500\t-\t1231.55\t7\tg4\nchr9\t5000\t6500\t.\t3\t\tz-dna\n"
    sites = write_text(directory / "sites.tsv", "chrom\tstart\tend\tstrand\tscore\tloop\tstructure\n" + rows)
    genes = format_gtf("chr9", "Hoxa13", "T1", [(5000, 5100), (7000, 7500)])
    genes += format_gtf("chr9", "A-gene-with-a-long-name", "T2", [(4000, 4510)])
    with open_page(chromium, genome, bigwig, sites, write_text(directory / "genes.gtf", genes)) as page:
        yield page


def test_search_box_finds_gene_and_shows_its_exons(shared_page):
    type_locus(shared_page, "hOXA13")
    expect_locus(shared_page, "chr9:4,251-8,250")
    type_locus(shared_page, "9 : 6,001 - 6,100")
    expect_locus(shared_page, "chr9:6,001-6,100")
    assert shared_page.evaluate(GET_EXONS, [3, "chr9:7001-7100"]) == [[5000, 5100], [7000, 7500]]


def test_search_box_explains_invalid_range(shared_page):
    type_locus(shared_page, "chr9:<u>500-100")
    expect(shared_page.get_by_role("alert")).to_contain_text("'chr9:<u>500-100'")
    type_locus(shared_page, "chr9:500-100")
    expect(shared_page.get_by_role("alert")).to_contain_text("cannot read locus 'chr9:500-100'")
    type_locus(shared_page, "s2500")
    expect(shared_page.get_by_role("alert")).to_be_hidden()
    assert shared_page.evaluate(GET_FEATURES, [1, "s2500"]) == [[1, 5, "g4"]]


def test_click_shows_real_score_and_columns(shared_page):
    shared_page.evaluate(GET_BOX, [0, "chr9:5801-6000"])
    assert "value 0.2500" in click_track(shared_page, 0)
    assert click_track(shared_page, 1) == ["position chr9:5001-6500", "name g4", "strand -", "score 1231.55", "loop 7"]
    gene_lines = click_track(shared_page, 3)
    assert "transcript_id T1.2" in gene_lines
    assert not any("score" in line.lower() for line in gene_lines)


def test_track_labels_are_whole_and_cover_no_data(shared_page):
    for index in range(4):
        assert shared_page.evaluate(INSPECT_LABEL, [index, "chr9:5001-7000"]) == [True, 0, True]


def test_address_keeps_locus_through_reload(shared_page):
    type_locus(shared_page, "chr9:1,001-2,000")
    shared_page.wait_for_url("**/#locus=chr9:1001-2000")
    shared_page.reload()
    shared_page.evaluate("browserReady.then(() => null)")
    expect_locus(shared_page, "chr9:1,001-2,000")
    shared_page.goto(shared_page.url.replace("chr9:1001-2000", "hoxa13"))
    expect_locus(shared_page, "chr9:4,251-8,250")


def save_image(page, image_format, path):
    page.get_by_text("Save Image").first.click()
    with page.expect_download() as download:
        page.get_by_text(f"Save as {image_format}").click()
    download.value.save_as(path)
    return download.value.suggested_filename


def test_saved_image_names_contig_and_has_print_resolution(shared_page, tmp_path):
    shared_page.evaluate(GET_BOX, [3, "chr9:4501-7500"])
    assert save_image(shared_page, "SVG", tmp_path / "a.svg") == "chr9_4501-7500.svg"
    texts = {element.text: element for element in ElementTree.parse(tmp_path / "a.svg").findall(".//{*}text")}
    assert {"chr9:4501-7500 (g.fa)", "g4 (sites.tsv)", "Hoxa13"} <= set(texts)
    assert float(texts["A-gene-with-a-long-name"].get("x")) >= 0  # only its last ten bases are in view

    save_image(shared_page, "PNG", tmp_path / "a.png")
    pixels = np.rint(255 * imread(tmp_path / "a.png")[..., :3])
    assert pixels.shape[1] > 4000
    for color in shared_page.evaluate("browserReady.then((browser) => browser.config.tracks.map((one) => one.color))"):
        assert np.all(pixels[::4, ::4] == list(map(int, color[4:-1].split(","))), axis=2).sum() > 1000


def test_reload_shows_new_files_and_stopped_server_is_reported(chromium, genome, tmp_path):
    tracks = write_bigwig(tmp_path / "a.bw", [0.25]), write_text(tmp_path / "a.bed", "c 5000 5010 old")
    with genoscan.view(genome, tracks, open_browser=False) as viewer, load_page(chromium, viewer.url) as (page, _):
        assert page.evaluate(GET_FEATURES, [1, None]) == [[5000, 5010, "old"]]
        write_bigwig(tmp_path / "new.bw", [0.5]).replace(tracks[0])
        write_text(tracks[1], "c 5000 5020 newer")
        expect(page.get_by_role("alert")).to_contain_text("The files have changed")
        page.reload()
        assert [value for *_, value in page.evaluate(GET_FEATURES, [0, None])] == [0.5]
        assert page.evaluate(GET_FEATURES, [1, None]) == [[5000, 5020, "newer"]]
        viewer.close()
        expect(page.get_by_role("alert")).to_contain_text("The server has stopped")


def test_page_shows_scanned_values_at_any_zoom(chromium, tmp_path):
    sequence = "".join(generate_dna(100_000, part, "ACGT" + "GC" * (part % 3)) for part in range(30))
    genome = write_fasta(tmp_path / "g.fa", {"short": "ACGT" * 9, "long": sequence}, 10_000)
    genoscan.scan(genome, [tmp_path / "a.bw", tmp_path / "s.bed"])
    windows = genoscan.scan(genome, region="long")
    scores = np.pad(windows["score"].to_numpy(), (4, 5), constant_values=np.nan)
    segments = [line.split("\t") for line in (tmp_path / "s.bed").read_text().splitlines()]

    with open_page(chromium, genome, tmp_path / "a.bw", tmp_path / "s.bed") as page:
        best = max(segments, key=lambda row: int(row[4]))
        assert [int(best[1]), int(best[2]), "a-form"] in page.evaluate(GET_FEATURES, [1, None])

        start, end, value = np.array(page.evaluate(GET_FEATURES, [0, "long:2000001-2000100"])).T
        assert set(range(2_000_000, 2_000_100)) <= set(start)
        assert set(end - start) == {1}
        np.testing.assert_allclose(value, scores[start.astype(int)], atol=0.0005)
        letters = page.evaluate("browserReady.then(browser => browser.genome.getSequence('long', 2000000, 2000100))")
        assert letters == sequence[2_000_000:2_000_100]

        summaries = page.evaluate(GET_FEATURES, [0, "long:1-3000000"])
        assert 300 < len(summaries) < 20_000
        assert sum(end - start for start, end, _ in summaries) > 2_990_000
        # igv.js averages the zoom records that touch each pixel, so its edges are not exact.
        for part, mean in enumerate(np.nanmean(scores.reshape(30, -1), axis=1)):
            inside = [value for start, end, value in summaries if start // 100_000 == end // 100_000 == part]
            assert np.mean(inside) == pytest.approx(mean, rel=0.03)


def test_page_shows_names_as_text(chromium, tmp_path):
    contig, feature, track = "<u>c:1|é", '<u>gene</u> & "b"', "<u>track.bed"
    genome = write_fasta(tmp_path / "<u>g.fa", {"other": generate_dna(1000), contig: generate_dna(1000)})
    (tmp_path / track).write_text(f"{contig}\t0\t1000\t{feature}\n")
    (tmp_path / "empty.bed").touch()
    with open_page(chromium, genome, tmp_path / track, tmp_path / "empty.bed") as page:
        assert page.evaluate(GET_FEATURES, [0, None]) == [[0, 1000, feature]]
        label = page.locator(".igv-track-label").get_by_text(track, exact=True)
        assert f"name {feature}" in click_track(page, 0)
        label.click()
        assert page.locator("u").count() == 0
        loci = [{"chr": name, "start": 0, "end": 500} for name in (contig, "other")]
        page.evaluate("loci => browserReady.then(browser => browser.updateLoci(loci))", loci)
        page.locator(".igv-multi-locus-ruler-label").get_by_text(contig).wait_for()
        assert page.locator("u").count() == 0
