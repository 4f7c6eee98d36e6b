"""A local web server that can drop connections."""

import contextlib
import http.server
import threading


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        server, wanted = self.server, self.headers.get("Range")
        server.requests.append((self.path, wanted))
        content = server.files.get(self.path)
        if content is None:
            return self.send_error(404)
        if len(server.requests) in server.busy:
            return self.send_error(503)
        start = int(wanted[len("bytes=") : -1]) if wanted and server.resumes else 0
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", len(content) - start)
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(content) - 1}/{len(content)}")
        self.end_headers()
        self.wfile.write(content[start:][: server.cuts.pop() if server.cuts else None])

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serving(files, cuts=(), resumes=True, busy=()):
    """Serves `files` by path. The first answers end after `cuts` bytes.

    The requests whose numbers, from 1, are in `busy` get a 503.
    """
    with http.server.HTTPServer(("127.0.0.1", 0), _Handler) as server:
        vars(server).update(files=files, cuts=list(cuts), resumes=resumes, busy=busy)
        server.requests, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
