"""A private certificate authority, made with the `openssl` program."""

import subprocess

_NEW = ("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1")


class Authority:
    """Signs certificates, and keeps them in `directory`. `file` is its own certificate."""

    def __init__(self, directory):
        directory.mkdir(exist_ok=True)
        self._directory = directory
        self.file, self._key = self._create("authority", "-addext", "keyUsage=keyCertSign")

    def issue(self, name, *, host="127.0.0.1"):
        """Return the files of a certificate and its key, for a server at `host` or for a client."""
        return self._create(
            name,
            *("-CA", self.file, "-CAkey", self._key),
            *("-addext", "basicConstraints=CA:FALSE", "-addext", f"subjectAltName=IP:{host}"),
        )

    def _create(self, name, *options):
        cert, key = self._directory / f"{name}.crt", self._directory / f"{name}.key"
        files = ("-nodes", "-subj", f"/CN={name}", "-out", cert, "-keyout", key)
        subprocess.run([*_NEW, *files, *options], check=True, capture_output=True)
        return cert, key
