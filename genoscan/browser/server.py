"""The site that `view` serves: igv.js, the genome's bases and the named tracks. No request's path reaches the disk."""

import json
import socket
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from werkzeug import exceptions
from werkzeug.serving import BaseWSGIServer, WSGIRequestHandler, make_server
from werkzeug.utils import send_file
from werkzeug.wrappers import Request, Response

from genoscan.browser import igv_options
from genoscan.browser.locus_search import choose_initial_locus, search_locus
from genoscan.browser.snapshot import Snapshot, SnapshotLoader
from genoscan.browser.track_config import SignalTrack, TrackConfig
from genoscan.core.alphabet import decode_letters
from genoscan.core.arrays import compute_offsets
from genoscan.core.errors import QUOTED_PARAMETER, GenoscanError
from genoscan.genome.reference import Genome

ADDRESS = "127.0.0.1"

_STATIC_DIRECTORY = Path(__file__).parent / "static"
_STATIC_FILES = {
    "/": ("page/index.html", "text/html"),
    "/page.js": ("page/page.js", "text/javascript"),
    "/labels.js": ("page/labels.js", "text/javascript"),
    "/image.js": ("page/image.js", "text/javascript"),
    "/igv.js": ("vendor/igv.min.js", "text/javascript"),
}
_HEADERS = {
    # igv.js would call igv.org, and builds its styles and icons in the page.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self' blob: data:; "
    "style-src 'unsafe-inline'; img-src blob: data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_CHUNK_BASES = 1 << 20
_MAX_SPLIT_VIEWS = 8
_STALE_MESSAGE = "The files have changed. Reload this page to show the new ones."


class ViewerApp:
    """A WSGI application. Data is served under `/SNAPSHOT_ID/`, and only while the files are unchanged."""

    def __init__(self, loader: SnapshotLoader, title: str, locus_text: str | None) -> None:
        self._loader, self._title, self._locus_text = loader, title, locus_text

    def __call__(self, environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
        try:
            response = self._handle_request(Request(environ))
        except exceptions.HTTPException as error:
            response = Response(error.description, error.code, error.get_headers(environ), "text/plain")
        except GenoscanError as error:
            response = Response(_format_error(error), 500, mimetype="text/plain")
        response.headers.update(_HEADERS)
        return response(environ, start_response)

    def _handle_request(self, request: Request) -> Response:
        # Any port is accepted, for `ssh -L`. Another host name would be a web page that uses DNS rebinding.
        if request.headers.get("Host", "").partition(":")[0].lower() not in (ADDRESS, "localhost"):
            raise exceptions.Forbidden(f"Open this page as {ADDRESS} or localhost.")
        if request.method not in ("GET", "HEAD"):
            raise exceptions.MethodNotAllowed(["GET", "HEAD"])
        if request.path in _STATIC_FILES:
            name, mimetype = _STATIC_FILES[request.path]
            return _send_file(_STATIC_DIRECTORY / name, request, mimetype)
        if request.path == "/session.json":
            return _send_json(self.build_session())

        snapshot_id, _, resource = request.path[1:].partition("/")
        snapshot = self._loader.snapshot
        if not resource:
            raise exceptions.NotFound
        if snapshot is None or snapshot.id != snapshot_id or not snapshot.is_current():
            raise exceptions.Conflict(_STALE_MESSAGE)
        response = _send_resource(snapshot, resource, request)
        if not snapshot.is_current():  # a file was replaced just before it was opened
            response.close()
            raise exceptions.Conflict(_STALE_MESSAGE)
        return response

    def build_session(self) -> igv_options.Options:
        snapshot = self._loader.load_current()
        if self._locus_text:
            locus = search_locus(self._locus_text, snapshot.tracks, snapshot.resolver).locus
        else:
            locus = choose_initial_locus(snapshot.tracks, snapshot.genome)
        return igv_options.build_browser_options(snapshot, self._title, locus)


def _send_resource(snapshot: Snapshot, resource: str, request: Request) -> Response:
    genome = snapshot.genome
    tracks = {f"tracks/{index}": track for index, track in enumerate(snapshot.tracks)}
    if resource in tracks:
        return _send_track(tracks[resource], request)
    match resource:
        case "status":
            return _send_json({})
        case "search":
            return _send_json(_search_loci(snapshot, request.args.get("text", "")))
        case "genome.fa":
            return _send_range(partial(_iterate_letters, genome), int(genome.lengths.sum()), request)
        case "genome.fa.fai":
            return Response(igv_options.format_fasta_index(genome), mimetype="text/plain")
        case "aliases.txt":
            return Response(igv_options.format_aliases(genome), mimetype="text/plain")
    raise exceptions.NotFound


def _search_loci(snapshot: Snapshot, text: str) -> dict[str, Any]:
    """Text that is no locus as a whole may be several, between spaces, for a split view."""
    words, messages = text.split(), []
    for parts in [[text], words] if 1 < len(words) <= _MAX_SPLIT_VIEWS else [[text]]:
        try:
            results = [search_locus(part, snapshot.tracks, snapshot.resolver) for part in parts]
        except GenoscanError as error:
            messages.append(_format_error(error))
        else:
            loci = [igv_options.build_locus_options(result.locus, snapshot.genome) for result in results]
            return {"loci": loci, "message": " ".join(result.note for result in results).strip()}
    return {"loci": [], "message": messages[0]}


def _format_error(error: GenoscanError) -> str:
    return QUOTED_PARAMETER.sub(r"\1", str(error))


def _send_json(value: object) -> Response:
    return Response(json.dumps(value), mimetype="application/json")


def _send_file(path: Path, request: Request, mimetype: str = "application/octet-stream") -> Response:
    return send_file(path, request.environ, mimetype, download_name="genoscan", etag=False)


def _send_track(track: TrackConfig, request: Request) -> Response:
    if track.path is None:
        raise exceptions.NotFound
    try:
        if not (isinstance(track, SignalTrack) and track.patch):
            return _send_file(track.path, request)
        stream = track.path.open("rb")
    except OSError as error:
        raise exceptions.Conflict(_STALE_MESSAGE) from error
    try:
        response = _send_range(partial(track.patch.iterate_bytes, stream), track.patch.patched_size, request)
    except BaseException:
        stream.close()
        raise
    response.call_on_close(stream.close)
    return response


def _send_range(iterate_bytes: Callable[[int, int], Iterator[bytes]], size: int, request: Request) -> Response:
    bounds = request.range.range_for_length(size) if request.range else (0, size)
    if bounds is None:
        raise exceptions.RequestedRangeNotSatisfiable(size)
    start, end = bounds
    headers = {"Accept-Ranges": "bytes", "Content-Length": str(end - start)}
    if request.range:
        headers["Content-Range"] = f"bytes {start}-{end - 1}/{size}"
    return Response(iterate_bytes(start, end), 206 if request.range else 200, headers, "application/octet-stream")


def _iterate_letters(genome: Genome, start: int, end: int) -> Iterator[bytes]:
    offsets = compute_offsets(genome.lengths)
    while start < end:
        contig = int(np.searchsorted(offsets, start, side="right")) - 1
        chunk_end = min(end, start + _CHUNK_BASES, offsets[contig + 1])
        yield decode_letters(genome.read_codes(contig, start - offsets[contig], chunk_end - offsets[contig])).tobytes()
        start = chunk_end


class _QuietHandler(WSGIRequestHandler):
    def log(self, *_: Any) -> None:
        pass


@contextmanager
def open_listener(port: int) -> Iterator[socket.socket]:
    """The socket is bound here, because werkzeug exits the process if the port is in use."""
    try:
        listener = socket.create_server((ADDRESS, port))
    except OSError as error:
        raise GenoscanError(f"cannot listen on port {port}: {error.strerror}; change or omit `port`") from error
    with listener:
        yield listener


def create_server(app: ViewerApp, listener: socket.socket) -> BaseWSGIServer:
    return make_server(ADDRESS, 0, app, threaded=True, request_handler=_QuietHandler, fd=listener.fileno())
