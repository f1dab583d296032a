"""Downloads, from a server on this machine."""

import contextlib
import gzip
import hashlib
import http.server
import io
import os
import tempfile
import threading
import warnings
import zipfile
from pathlib import Path
from unittest import mock

from mxnet import test_utils
from mxnet.gluon import utils
from mxnet.gluon.model_zoo import model_store

from tests.parity.kit import Cases

cases = Cases(hybrid=False, frontend="nd", dialects=("1.9",))
WEIGHTS = b"weights"


class Handler(http.server.BaseHTTPRequestHandler):
    """Answers as the path says: with a status, in gzip, cut short, or with a model's archive."""

    def do_GET(self):
        self.server.asked.append((self.path, self.headers["Authorization"]))
        name, body = self.path.rpartition("/")[2], self.path.encode()
        self.send_response(int(name) if name.isdigit() else 200)
        self.send_header("Location", "/moved")
        if name.startswith("gzip"):
            self.send_header("Content-Encoding", "gzip")
            body = gzip.compress(body)
        if name.endswith(".zip"):
            with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
                archive.writestr(name.replace(".zip", ".params"), WEIGHTS)
            body = file.getvalue()
        self.send_header("Content-Length", str(len(body) + (name == "short")))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def case(script):
    """Register a script that is given the server's address, and runs in an empty folder."""

    def served(_):
        with contextlib.ExitStack() as stack:
            enter = stack.enter_context
            server = enter(http.server.HTTPServer(("127.0.0.1", 0), Handler))
            server.asked, address = [], f"127.0.0.1:{server.server_port}"
            threading.Thread(target=server.serve_forever, args=(0.01,)).start()
            stack.callback(server.shutdown)
            enter(contextlib.chdir(enter(tempfile.TemporaryDirectory())))
            variables = {"MXNET_GLUON_REPO": f"http://{address}/mirror", "no_proxy": "127.0.0.1"}
            enter(mock.patch.dict(os.environ, variables, NETRC=os.devnull))
            return ascii((script(address), server.asked))

    cases.script(script.__name__, served)


def outcome(fetch, *arguments, **options):
    try:
        path = fetch(*arguments, **options)
    except (OSError, RuntimeError, ValueError):
        return "error"
    return path, Path(path).read_bytes()


@case
def addresses(address):
    names = "a b.txt", "é.txt", "c%20d.txt", "get?id=1", "get?id=2", "get?id=1"
    urls = *(f"http://{address}/{name}" for name in names), f"http://me:p%40ss@{address}/private"
    return [outcome(utils.download, url) for url in urls]


@case
def replies(address):
    names = "gzip.txt", "gzip.gz", "202", "204", "206", "302", "404", "500", "short"
    found = [outcome(utils.download, f"http://{address}/{name}", retries=0) for name in names]
    return found, [name for name in names if os.path.exists(name)]


@case
def folders(address):
    options = {}, {"dirname": "d"}, {"fname": "b", "dirname": "d"}, {"fname": "e/f"}
    return [outcome(test_utils.download, f"http://{address}/a", **given) for given in options]


@case
def zoo(_):
    digests = {"toy": hashlib.sha1(WEIGHTS).hexdigest(), "wrong": "0" * 40}
    with mock.patch.dict(model_store._model_sha1, digests), warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*fetched again")
        found = [outcome(model_store.get_model_file, "toy", "models") for _ in range(2)]
        Path(found[0][0]).write_bytes(b"damaged")
        found += [outcome(model_store.get_model_file, name, "models") for name in digests]
    return found
