import json
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pyBigWig


def write_bigwig(path, values, lengths=(("empty", 100), ("c", 9000))):
    """Write one value for each base from position 5000 of the last contig."""
    with pyBigWig.open(str(path), "w") as bigwig:
        bigwig.addHeader(list(lengths))
        bigwig.addEntries(lengths[-1][0], 5000, values=list(map(float, values)), span=1, step=1)
    return path


def write_text(path, text):
    path.write_text(text)
    return path


def format_gtf(contig, gene, transcript, exons):
    attributes = f'gene_id "id-{gene}"; gene_name "{gene}"; transcript_id "{transcript}.2"; '
    attributes += f'transcript_name "{gene}-{transcript}";'
    rows = [("transcript", exons[0][0], exons[-1][1]), *(("exon", *exon) for exon in exons)]
    return "".join(f"{contig}\tx\t{kind}\t{start + 1}\t{end}\t.\t-\t.\t{attributes}\n" for kind, start, end in rows)


def send_request(url, path, method="GET", **headers):
    with closing(HTTPConnection(urlsplit(url).netloc)) as connection:
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read()


def request_session(url):
    return json.loads(send_request(url, "/session.json")[1])


def request_data(url, resource, **headers):
    return send_request(url, request_session(url)["baseUrl"] + resource, **headers)
