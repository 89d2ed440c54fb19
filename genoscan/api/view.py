"""`view`: tracks in igv.js, served to this machine alone."""

import os
import sys
import webbrowser
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from threading import Thread
from typing import Annotated, Self

from msgspec import Meta

from genoscan.browser.server import ADDRESS, ViewerApp, create_server, open_listener
from genoscan.browser.snapshot import SnapshotLoader
from genoscan.browser.tracks import check_sources
from genoscan.core.paths import PathLike, TableSource
from genoscan.core.summary import Summary
from genoscan.core.validation import to_list, validate_arguments
from genoscan.genome.reference import GenomePaths, list_genome_paths

Port = Annotated[int, Meta(ge=0, le=65_535)]

_POLL_INTERVAL_SECONDS = 0.05


class Viewer:
    """A running server. Stop it with `close`, or use it in a `with` block.

    Attributes
    ----------
    url
        The page's address.
    inputs
        For each track, how it matched the genome when the server started.
    """

    def __init__(self, url: str, inputs: Summary, resources: ExitStack) -> None:
        self.url, self.inputs, self._resources = url, inputs, resources

    def close(self) -> None:
        """Stop the server and delete its temporary files."""
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


@validate_arguments
def view(
    genome: GenomePaths,
    tracks: TableSource | Sequence[TableSource],
    *,
    locus: str | None = None,
    port: Port = 0,
    open_browser: bool = True,
    aliases: PathLike | None = None,
) -> Viewer:
    """Show tracks in igv.js, served from 127.0.0.1.

    Parameters
    ----------
    genome
        FASTA or 2bit files, or a ``pyfaidx.Fasta``.
    tracks
        bigWig, BED, narrowPeak, GTF or GFF3 files, or tables of ``chrom, start, end`` as files or data frames.
    locus
        Where the page opens: a range such as ``chr1:1,001-2,000``, or the name of a gene or transcript.
    port
        The port to listen on; 0 means any free one.
    open_browser
        Whether to open the page in the web browser.
    aliases
        A file of other names for the contigs: UCSC's chromAlias or NCBI's assembly report.

    Returns
    -------
    Viewer
        The server. It runs in the background until it is closed or Python exits.
    """
    sources, genome_paths = to_list(tracks), list_genome_paths(genome)
    check_sources(sources)
    with ExitStack() as stack:
        listener = stack.enter_context(open_listener(port))
        loader = stack.enter_context(closing(SnapshotLoader(genome_paths, sources, aliases)))
        input_reports = loader.load_current().input_reports
        app = ViewerApp(loader, Path(genome_paths[0]).name, locus)
        app.build_session()  # refuses an invalid `locus` now
        server = create_server(app, listener)
        Thread(target=server.serve_forever, args=[_POLL_INTERVAL_SECONDS], daemon=True).start()
        stack.callback(server.shutdown)
        url = f"http://{ADDRESS}:{listener.getsockname()[1]}/"
        if open_browser and _has_display():
            Thread(target=webbrowser.open, args=[url], daemon=True).start()  # some browsers block until they close
        return Viewer(url, input_reports, stack.pop_all())


def _has_display() -> bool:
    """Without one, `webbrowser` would start a text browser, which cannot run igv.js."""
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
