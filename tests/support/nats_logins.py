"""Issues nkeys, JWTs and creds files for a nats-server in operator mode, as nsc would."""

import json
import os
import time
from base64 import urlsafe_b64encode

import nkeys

_NO_LIMITS = {"subs": -1, "data": -1, "payload": -1}
_JETSTREAM = {"mem_storage": 0, "disk_storage": -1, "streams": -1, "consumer": -1}


class Nkey:
    """A new key pair."""

    def __init__(self, kind=nkeys.PREFIX_BYTE_USER):
        seed = nkeys.encode_seed(os.urandom(32), kind)
        self._pair = nkeys.from_seed(seed)
        self.seed, self.public = seed.decode(), self._pair.public_key.decode()

    def issue(self, subject, kind, **claims):
        """Return a JWT about the key `subject`, signed with this one."""
        header = {"typ": "JWT", "alg": "ed25519-nkey"}
        body = {"iat": int(time.time()), "iss": self.public, "sub": subject.public, "name": kind}
        body["nats"] = claims | {"type": kind, "version": 2}
        signed = b".".join(_encode(json.dumps(part).encode()) for part in (header, body))
        return (signed + b"." + _encode(self._pair.sign(signed))).decode()


class Operator:
    """An operator with one account that has JetStream. `limits` are that account's."""

    def __init__(self, **limits):
        self._key = Nkey(nkeys.PREFIX_BYTE_OPERATOR)
        self._jwt = self._key.issue(self._key, "operator")
        self._account, self._system = (Nkey(nkeys.PREFIX_BYTE_ACCOUNT) for _ in range(2))
        jetstream = {} if "tiered_limits" in limits else _JETSTREAM
        self._limits = _NO_LIMITS | {"conn": -1} | jetstream | limits
        self._users, self._revoked = [], {}

    def creds(self, permissions=None):
        """Return the text of a new user's creds file. `permissions` is as in a server's config."""
        self._users.append(user := Nkey())
        claims = dict(_NO_LIMITS)
        if permissions:
            claims["pub"] = {"allow": permissions["publish"]}
            claims["sub"] = {"allow": permissions["subscribe"]}
            claims["resp"] = {"max": 1} if permissions.get("allow_responses") else None
        return (
            f"-----BEGIN NATS USER JWT-----\n{self._account.issue(user, 'user', **claims)}\n"
            "------END NATS USER JWT------\n\n"
            f"-----BEGIN USER NKEY SEED-----\n{user.seed}\n------END USER NKEY SEED------\n"
        )

    def revoke(self, creds):
        """Revoke that file's user, from the next `config` on."""
        [user] = [each for each in self._users if each.seed in creds]
        self._revoked[user.public] = int(time.time()) + 1

    @property
    def config(self):
        account = {"limits": self._limits, "revocations": self._revoked}
        accounts = {
            self._account.public: self._key.issue(self._account, "account", **account),
            self._system.public: self._key.issue(self._system, "account"),
        }
        return (
            f'operator: "{self._jwt}"\nsystem_account: {self._system.public}\n'
            f"resolver: MEMORY\nresolver_preload: {json.dumps(accounts)}\n"
        )


def _encode(raw):
    return urlsafe_b64encode(raw).rstrip(b"=")
