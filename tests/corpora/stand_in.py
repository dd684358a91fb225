"""A web server on loopback that stands in for a service, and what a corpus makes of a source."""

import json
import re
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO
from threading import Thread
from zipfile import ZIP_DEFLATED, ZipFile

from tabgap.corpora.build import load_records


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.answer(self)

    do_POST = do_GET

    def reply(self, content, status=200, headers=(), stop_at=None):
        """With `stop_at`, the connection drops after that many bytes."""
        is_json = not isinstance(content, bytes)
        content = json.dumps(content).encode() if is_json else content
        self.send_response(status)
        self.send_header("Content-Type", "application/json" if is_json else "application/zip")
        for name, value in {"Content-Length": len(content), **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content[:stop_at])

    def asked_for(self, content):
        """The part that a Range header names."""
        wanted = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        return content[int(wanted[1]) : int(wanted[2] or len(content)) + 1] if wanted else content

    def reply_file(self, content, stop_at=None):
        status = 206 if "Range" in self.headers else 200
        self.reply(self.asked_for(content), status, {"Accept-Ranges": "bytes"}, stop_at)

    def log_message(self, *_):
        pass


@contextmanager
def serving(answer):
    """Yields the address of a server that passes each request to `answer`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.answer = answer
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def zipped(members):
    content = BytesIO()
    with ZipFile(content, "w", ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


def records(source, request, workers=1):
    """By id."""
    entries = source.entries(request)
    found = {record.id: record for record in load_records(source, "test", entries, 1, workers)}
    assert len(found) == len(entries)
    return found
