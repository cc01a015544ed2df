"""A loopback server that stands in for the Hub."""

import json
import os
import re
import subprocess
import sys
from base64 import b64decode
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

TOKEN = "stand-in"


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        self.server.requests.append(self.path)

    def reply(self, status, content):
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.send_header("ETag", sha256(data).hexdigest())
        if status == 404:
            self.send_header("X-Error-Code", "RepoNotFound")
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)

    def do_GET(self):
        found = re.match(r"(?:/api)?/spaces/([^/]+/[^/?]+)([^?]*)", self.path)
        repo, rest = found.groups() if found else (None, "")
        files = self.server.spaces.get(repo)
        name = rest.removeprefix("/resolve/main/")
        if files is not None and not rest:
            self.reply(200, {"id": repo})
        elif files is not None and rest == "/tree/main":
            self.reply(200, [{"type": "file", "path": n, "size": 0, "oid": "0"} for n in files])
        elif files is not None and name in files:
            self.reply(200, files[name])
        else:
            self.reply(404, {"error": "Not found"})

    do_HEAD = do_GET

    def may_create(self, space):
        return self.server.is_paid or space["sdk"] == "static"

    def do_POST(self):
        body, url = self.rfile.read(int(self.headers["Content-Length"])), self.server.url
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            self.reply(401, {"error": "Invalid token"})
        elif self.path == "/api/validate-yaml":
            self.reply(200, {})
        elif self.path == "/api/repos/create" and not self.may_create(json.loads(body)):
            self.reply(402, {"error": "Payment required"})
        elif self.path == "/api/repos/create":
            repo = "{organization}/{name}".format(**json.loads(body))
            status = 409 if repo in self.server.spaces else 200
            self.server.spaces.setdefault(repo, {})
            self.reply(status, {"url": f"{url}/spaces/{repo}"})
        elif "/preupload/" in self.path:
            regular = {"uploadMode": "regular", "shouldIgnore": False}
            self.reply(200, {"files": [file | regular for file in json.loads(body)["files"]]})
        else:
            repo = re.fullmatch("/api/spaces/(.*)/commit/main", self.path)[1]
            for line in map(json.loads, body.splitlines()[1:]):
                file = line["value"]
                self.server.spaces[repo][file["path"]] = b64decode(file["content"])
            self.reply(200, {"commitUrl": f"{url}/spaces/{repo}/commit/0", "commitOid": "0"})


class Hub(ThreadingHTTPServer):
    def __init__(self, home):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.home, self.spaces, self.requests = home, {}, []
        self.is_paid = False

    def python(self, *arguments, **variables):
        """Start Python in an empty folder, with this for its Hub and caches of its own."""
        env = {key: value for key, value in os.environ.items() if not key.startswith("HF_")}
        env |= {"HF_ENDPOINT": self.url, "HF_HOME": str(self.home / "hf"), "HF_TOKEN": TOKEN}
        env |= {"HF_UPDATE_DOWNLOAD_COUNTS": "0", "HF_HUB_DISABLE_XET": "1", **variables}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        command = [sys.executable, *map(str, arguments)]
        return subprocess.Popen(command, cwd=self.home, env=env, **pipes)

    def iaeval(self, *arguments, status=0, **variables):
        script = "from iaeval_captum.cli import app; app()"
        return self.finish(self.python("-c", script, *arguments, **variables), status)

    @staticmethod
    def finish(process, status=0):
        output = process.communicate(timeout=300)[0]
        assert process.returncode == status, output
        return output


@pytest.fixture
def hub(tmp_path):
    with Hub(tmp_path) as server:
        Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()
