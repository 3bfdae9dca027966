"""Small inputs that stand for huge ones, read by one process under a memory cap."""

import gzip
import struct
import subprocess
import sys
import threading
import zlib
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import pytest

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap"),
]

DEEP = 100_000
ALIASES = "a0: &a0 [x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)
CONFIGS = {
    "aliases.yaml": (ALIASES, "more than 50,000 values"),
    "cycle.yaml": ("a: &a [*a]", "more than 32 levels"),
    "deep.yaml": ("a: " + "[" * DEEP + "]" * DEEP, "more than 32 levels"),
    "deep.json": ('{"a":' * DEEP + "1" + "}" * DEEP, "more than 32 levels"),
    "deep.toml": ("a = " + "[" * DEEP + "]" * DEEP, "more than 32 levels"),
    "dotted.toml": ("a." * DEEP + "a = 1", "more than 32 levels"),
    "wide.yaml": ("a: [" + "1," * 500_000 + "]", "more than 50,000 values"),
    "long.json": (" " * 2**21, "larger than 1 MiB"),
}
EXPECTED = {name: words for name, (_, words) in CONFIGS.items()} | {
    "endless": "exceeds 16 MiB",
    "gzip": "exceeds 16 MiB",
    "layers": "the encoding 'gzip, gzip'",
    "page": "None",
    "preview": "a preview is not a picture",
    "zip": "MiB",
    "frame": "pixels",
}


def png(side):
    def chunk(kind, data):
        body = kind + data
        return struct.pack(">I", len(data)) + body + struct.pack(">I", zlib.crc32(body))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 6, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(bytes(2**20)))


class Bombs(BaseHTTPRequestHandler):
    """Answers with a body that never ends, or with one that unpacks to a huge size."""

    def do_GET(self):
        self.send_response(200)
        if not self.path.startswith("/endless"):
            layered = self.path.startswith("/layers")
            self.send_header("Content-Encoding", "gzip, gzip" if layered else "gzip")
            self.end_headers()
            with suppress(OSError):
                self.wfile.write(gzip.compress(self.server.bomb) if layered else self.server.bomb)
            return
        self.end_headers()
        with suppress(OSError):
            while True:
                self.wfile.write(bytes(2**16))

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    directory = tmp_path_factory.mktemp("bombs")
    for name, (text, _) in CONFIGS.items():
        (directory / name).write_text(text)
    (directory / "page").write_bytes(png(9000))
    (directory / "preview").write_bytes(png(60_000))
    zeros = bytes(128 * 2**20)
    for name, frame in (("zip", zeros), ("frame", png(9000))):
        with ZipFile(directory / name, "w", ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr("0.png", frame)
    readers = dict.fromkeys(CONFIGS, "config")
    readers |= {"page": "page", "preview": "preview", "zip": "ugoira", "frame": "ugoira"}
    cases = [f"{name}|{reader}|{directory / name}" for name, reader in readers.items()]

    with ThreadingHTTPServer(("127.0.0.1", 0), Bombs) as server:
        server.bomb = gzip.compress(zeros, 6)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        cases += [f"{name}|reply|{url}/{name}" for name in ("endless", "gzip", "layers")]
        program = [sys.executable, Path(__file__).with_name("bombs.py"), *cases]
        result = subprocess.run(program, capture_output=True, text=True, check=False)
        server.shutdown()
    return result.stdout + result.stderr


@pytest.mark.parametrize("name", EXPECTED)
def test_a_bomb_is_refused_with_its_cause(output, name):
    answers = dict(line.split("|", 1) for line in output.splitlines() if "|" in line)

    assert EXPECTED[name] in answers.get(name, ""), output


def test_no_bomb_runs_out_of_memory(output):
    assert "MemoryError" not in output
