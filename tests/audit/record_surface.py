"""Records what a release adds to the public surface. A recorded list is never shortened.

For this checkout, run `python -m tests.audit.record_surface NAME`. For an older release, copy this
file and surface.py into its checkout and run it there.
"""

import json
import re
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import inspect

from pixrelay.servers import open_servers
from pixrelay.simulator import PixivSimulator
from pixrelay_shared.config.model import Config, LegacyScheduler
from tests.audit import surface
from tests.support.deployment import Deployment
from tests.support.receiver import Receiver

SURFACES = Path(__file__).with_name("surfaces")
# As `sitecustomize`, it makes a service list its endpoints when it builds its app.
LIST_ENDPOINTS = """
import sys
from litestar import Litestar
build = Litestar.__init__
def build_and_list(app, *args, **options):
    build(app, *args, **options)
    for route in app.routes:
        for method in route.methods - {"OPTIONS"}:
            print("endpoint:", sys.argv[1], method, route.path_format, flush=True)
Litestar.__init__ = build_and_list
"""


def config_keys(kind, path=""):
    """Yield every key of the model, and every choice of a key as `key=choice`."""
    match kind:
        case inspect.StructType(fields=fields, tag=tag):
            block = path.replace("<name>", f"<{tag}>") if tag else path
            for field in fields:
                yield (key := f"{block}.{field.encode_name}".lstrip("."))
                yield from config_keys(field.type, key)
        case inspect.LiteralType(values=values):
            yield from (f"{path}={value}" for value in values)
        case inspect.UnionType(types=members):
            for member in members:
                yield from config_keys(member, path)
        case inspect.VarTupleType(item_type=item):
            yield from config_keys(item, f"{path}[]")
        case inspect.DictType(value_type=item):
            yield from config_keys(item, f"{path}.<name>")


def endpoints(directory, pixiv, receiver, env):
    (directory / "sitecustomize.py").write_text(LIST_ENDPOINTS)
    with Deployment(directory / "listing", pixiv, env) as deployment:
        deployment.env["PYTHONPATH"] = f"{directory}:{deployment.env.get('PYTHONPATH', '')}"
        deployment.configure(receiver.route())
        output = "".join(each.output for each in deployment.start_all("scheduler", "delivery"))
    return set(re.findall(r"(?m)^endpoint: (.*)", output))


def observe(directory):
    keys = {*config_keys(inspect.type_info(Config))}
    keys |= {*config_keys(inspect.type_info(LegacyScheduler), "scheduler")}
    found = surface.of_the_command_line() | surface.of_the_modules()
    found |= surface.of_the_loader(directory, keys)
    with PixivSimulator() as pixiv, Receiver() as receiver, open_servers(directory, {}) as servers:
        env = {"PIXRELAY_NATS_URL": servers.nats_url, "PIXRELAY_DATABASE_URL": servers.database_url}
        listed = endpoints(directory, pixiv, receiver, env)
        env["PIXRELAY_NAMESPACE"] = "surface"
        with Deployment(directory / "observed", pixiv, env) as deployment:
            found |= surface.of_the_services(deployment, pixiv, receiver, listed)
    unconfirmed = (keys - found["config keys"]) | (listed - found["endpoints"])
    assert not unconfirmed, f"surface.py cannot check {sorted(unconfirmed)}"
    return found


def record(name):
    with TemporaryDirectory() as directory:
        found = observe(Path(directory))
    for path in SURFACES.glob("*.json"):
        for kind, names in json.loads(path.read_text()).items():
            found[kind] -= set(names)
    added = {kind: sorted(names) for kind, names in found.items() if names}
    SURFACES.mkdir(exist_ok=True)
    with (SURFACES / f"{name}.json").open("x") as file:
        print(json.dumps(added, indent=1), file=file)


if __name__ == "__main__":
    record(sys.argv[1])
