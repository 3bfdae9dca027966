"""Decides which destination each route of a config is. No I/O.

Names and addresses are only ever added, so replicas on different configs never undo each other.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from hashlib import sha256
from itertools import count
from urllib.parse import urlsplit

from msgspec.structs import replace

from pixrelay_shared.config import Route, UnsetVariable, expand
from pixrelay_shared.errors import UsageError
from pixrelay_shared.events.routes import Destination, Move

_DEFAULT_PORTS = {"http": 80, "https": 443}


class Directory:
    """The recorded destinations, brought up to date with one config."""

    def __init__(
        self, known: Iterable[Destination], routes: Mapping[str, Route], env: Mapping[str, str]
    ) -> None:
        self._all = list(known)
        self._routes, self._env = routes, env
        for name, route in routes.items():
            self._record_address(name, _address(route, env))
        for name, route in routes.items():
            self._apply_rename(name, route.renamed_from)
        # Deciding one name can decide another.
        while any(self._decide(name) for name in routes):
            pass
        for destination in list(self._all):
            self._separate(destination)

    @property
    def destinations(self) -> tuple[Destination, ...]:
        return tuple(self._all)

    def find(self, name: str) -> Destination | None:
        return next((each for each in self._all if name in each.names), None)

    def current_name(self, name: str) -> str | None:
        """Return what the config calls the route that has or had this name."""
        names = destination.names if (destination := self.find(name)) else ()
        renamed = (each for each, route in self._routes.items() if route.renamed_from in names)
        return next((each for each in names if each in self._routes), next(renamed, None))

    def scope(self, name: str) -> Destination:
        """Return the route's destination, widened by the former routes that it may be.

        An undecided route counts as each one that it may be, so any answer finds it consistent.
        """
        own = self._of(name)
        if own.is_undecided:
            return _joined(own, *self._predecessors(name))
        # A route that once ran beside this one at its URL. It is not recorded as the same one,
        # because the two are independent for as long as a config has both.
        return replace(own, history=_joined(own, *self._matches(own)).history)

    def hold(self, name: str) -> UsageError | None:
        """Explain why nothing is sent to the route, if it may be an old one renamed."""
        if not self._of(name).is_undecided:
            return None
        former = [each.names[-1] for each in self._predecessors(name)]
        listed = " or ".join(f'"{each}"' for each in former)
        return UsageError(
            f"it may be {listed} under a new name, and would then get that route's works again",
            remedy=f'If it is, give it "renamedFrom": "{former[0]}". If not, give it "new": true. '
            "Its deliveries wait, and then go by themselves.",
        )

    def route(self, name: str) -> Route:
        """Return the config's route, at the id to which its chat has moved if it has."""
        return self._trail(name)[-1]

    def move(self, name: str, to: str) -> bool:
        """Follow the route's chat to a new id. Returns False if the chat has already left that."""
        own, trail = self._of(name), self._trail(name)
        *former, current = (_address(each, self._env) for each in trail)
        new = _address(trail[-1].moved_to(to), self._env)
        if not (current and new) or new in former:
            return False
        if new != current:
            # With the new address, a route that is given the new id and a new name is recognised.
            addresses, moves = _union(own.addresses, (new,)), (*own.moves, Move(current, to))
            self._put(replace(own, addresses=addresses, moves=moves), own)
        return True

    def _trail(self, name: str) -> list[Route]:
        """List the route as the config has it, and then as each move has left it."""
        trail, moves = [self._routes[name]], {m.address: m.to for m in self._of(name).moves}
        while moves and (to := moves.pop(_address(trail[-1], self._env) or "", None)):
            trail.append(trail[-1].moved_to(to))
        return trail

    def _of(self, name: str) -> Destination:
        return next(each for each in self._all if name in each.names)

    def _record_address(self, name: str, address: str | None) -> None:
        if self.find(name) is None:
            label = (self._unused_label(name),)
            history = _union((name,), label)
            self._all.append(
                Destination(names=(name,), owned_under=label, history=history, is_undecided=True)
            )
        if address:
            own = self._of(name)
            self._put(replace(own, addresses=_union(own.addresses, (address,))), own)

    def _apply_rename(self, name: str, former: str | None) -> None:
        own = self._of(name)
        if not (former and (old := self.find(former))):
            return
        if former not in own.history:
            self._merge(old, own)
        elif not self._is_in_config(old):  # the two ran side by side first
            self._put(replace(own, history=_union(own.history, old.history)), own)

    def _decide(self, name: str) -> bool:
        """Work out whether a route is new or renamed, and return whether anything changed."""
        own = self._of(name)
        if not own.is_undecided:
            return False
        matches = self._matches(own)
        rivals = [each for each in self._all if each.is_undecided and self._is_in_config(each)]
        if len(matches) == 1 and sum(matches[0] in self._matches(each) for each in rivals) == 1:
            self._merge(matches[0], own)
        elif self._routes[name].new or not self._predecessors(name):
            self._put(replace(own, is_undecided=False), own)
        else:
            return False
        return True

    def _predecessors(self, name: str) -> list[Destination]:
        """List the routes that have left the config and that this one may be."""
        own, former = self._of(name), self._routes[name].renamed_from
        is_mistyped = former is not None and self.find(former) is None
        return self._matches(own) or [
            each
            for each in self._departed()
            if is_mistyped or (not own.addresses if each.addresses else each.is_legacy)
        ]

    def _matches(self, own: Destination) -> list[Destination]:
        return [each for each in self._departed() if {*each.addresses} & {*own.addresses}]

    def _departed(self) -> list[Destination]:
        return [each for each in self._all if not self._is_in_config(each)]

    def _is_in_config(self, destination: Destination) -> bool:
        return any(name in self._routes for name in destination.names)

    def _merge(self, old: Destination, own: Destination) -> None:
        merged = _joined(old, own)
        # Whatever an undecided route has picked is found through `history`.
        self._put(
            replace(merged, owned_under=old.owned_under) if own.is_undecided else merged, old, own
        )

    def _separate(self, shared: Destination) -> None:
        """Split a destination that the config has under several names. They share its past."""
        present = [name for name in shared.names if name in self._routes]
        if len(present) < 2:
            return
        former = tuple(name for name in shared.names if name not in present)
        for name in present:
            label = (self._unused_label(name),)
            history = _union(shared.history, label)
            self._all.append(
                replace(shared, names=(*former, name), owned_under=label, history=history)
            )
            former = ()
        self._all.remove(shared)

    def _unused_label(self, name: str) -> str:
        used = {label for each in self._all for label in each.history}
        labels = (name if number == 1 else f"{name}#{number}" for number in count(1))
        return next(label for label in labels if label not in used)

    def _put(self, new: Destination, old: Destination, *absorbed: Destination) -> None:
        self._all = [new if each == old else each for each in self._all if each not in absorbed]


def _joined(first: Destination, *others: Destination) -> Destination:
    parts = (first, *others)
    return replace(
        first,
        names=_union(*(each.names for each in parts)),
        owned_under=_union(*(each.owned_under for each in parts)),
        history=_union(*(each.history for each in parts)),
        addresses=_union(*(each.addresses for each in parts)),
        moves=tuple(dict.fromkeys(move for each in parts for move in each.moves)),
    )


def _union(*groups: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(item for group in groups for item in group))


def _address(route: Route, env: Mapping[str, str]) -> str | None:
    """Hash the URL to enough bits to recognise it, and too few to reveal a secret in it.

    None where this process lacks the URL's variables. The delivery service then records it.
    """
    with suppress(UnsetVariable, ValueError):
        url = urlsplit(expand(route.address, env).strip())
        if url.scheme in _DEFAULT_PORTS and url.hostname:
            port = url.port or _DEFAULT_PORTS[url.scheme]
            plain = f"{url.scheme} {url.hostname} {port} {url.path.rstrip('/')} {url.query}"
            return sha256(plain.encode(errors="surrogatepass")).hexdigest()[:8]
    return None
