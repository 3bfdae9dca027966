"""The manifests against Kubernetes's schema, and the facts that a schema cannot check."""

from copy import deepcopy

import kubernetes_validate
import pytest
import yaml

from pixrelay_shared.config import load_config
from tests.support.paths import ROOT
from tests.support.servers import NATS_IMAGE, POSTGRES_IMAGE

DIRECTORY = ROOT / "deploy" / "kubernetes"
KUSTOMIZATION = yaml.safe_load((DIRECTORY / "kustomization.yaml").read_text())
OBJECTS = {
    (each["kind"], each["metadata"]["name"]): each
    for file in KUSTOMIZATION["resources"]
    for each in yaml.safe_load_all((DIRECTORY / file).read_text())
}
PODS = {
    name: each["spec"]["template"]
    for (kind, name), each in OBJECTS.items()
    if kind in ("Deployment", "StatefulSet")
}


def validate(manifest):
    kubernetes_validate.validate(manifest, "1.32", strict=True)


def test_every_object_fits_the_schema():
    assert len(OBJECTS) == 9
    for each in OBJECTS.values():
        validate(each)


def test_the_schema_refuses_a_misspelt_key():
    broken = deepcopy(OBJECTS["Deployment", "pixrelay-scheduler"])
    broken["spec"]["template"]["spec"]["containers"][0]["readynessProbe"] = {}

    with pytest.raises(kubernetes_validate.ValidationError):
        validate(broken)


@pytest.mark.parametrize("name", PODS)
def test_every_pod_is_probed_limited_unprivileged_and_behind_its_service(name):
    pod, service = PODS[name], OBJECTS["Service", name]["spec"]
    [container] = pod["spec"]["containers"]

    assert {"startupProbe", "livenessProbe", "readinessProbe"} <= container.keys()
    assert container["resources"]["limits"].keys() == {"cpu", "memory"}
    assert pod["spec"]["securityContext"]["runAsNonRoot"]
    assert service["selector"].items() <= pod["metadata"]["labels"].items()
    assert service["ports"][0]["targetPort"] == container["ports"][0]["name"]
    assert pod["spec"]["enableServiceLinks"] is False  # or PIXRELAY_DELIVERY_PORT would be a URL
    assert not [each for each in container["env"] if "PASSWORD" in each["name"] and "value" in each]
    generated = {each["name"] for each in KUSTOMIZATION["configMapGenerator"]}
    assert {v["configMap"]["name"] for v in pod["spec"]["volumes"] if "configMap" in v} <= generated


def test_the_servers_are_those_of_compose_and_the_log_is_synced():
    images = [PODS[f"pixrelay-{n}"]["spec"]["containers"][0]["image"] for n in ("nats", "postgres")]

    assert images == [NATS_IMAGE, POSTGRES_IMAGE]
    assert "\n  sync_interval: always\n" in (DIRECTORY / "nats.conf").read_text()


def test_the_config_needs_only_the_variables_that_the_docs_put_in_the_secret():
    env = {"TELEPOST_API_BASE_URL": "http://127.0.0.1:1", "TELEPOST_TOKEN": "token"}
    env |= {"PIXIV_REFRESH_TOKEN": "r" * 43, "SCHEDULER_TRIGGER_TOKEN": "token"}

    assert load_config(DIRECTORY / "standalone.config.json", env).warnings == ()
