"""The manifests against Kubernetes's schema, and the facts that a schema cannot check."""

from copy import deepcopy
from io import StringIO

import kubernetes_validate
import pytest
import yaml
from dotenv import dotenv_values

from pixrelay.commands.init import DOTENV
from pixrelay.hosting.settings import PathOptions, load_settings
from pixrelay_shared.config.formats import parse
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
    assert len(OBJECTS) == 11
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


@pytest.mark.parametrize("name", ["pixrelay-scheduler", "pixrelay-delivery"])
def test_the_secrets_that_the_guide_makes_reach_a_service_as_files(name, tmp_path, monkeypatch):
    pod = PODS[name]["spec"]
    [container] = pod["containers"]
    [mount] = [each["mountPath"] for each in container["volumeMounts"] if each["name"] == "secrets"]
    [volume] = [each["projected"] for each in pod["volumes"] if each["name"] == "secrets"]
    ours, postgres = (source["secret"] for source in volume["sources"])
    keys = [*dotenv_values(stream=StringIO(DOTENV)), "PIXRELAY_ADMIN_TOKEN", "PIXRELAY_READ_TOKEN"]
    for key in (*keys, postgres["items"][0]["path"]):
        (tmp_path / key).write_text("http://127.0.0.1:1" if "URL" in key else f"value-of-{key}")
    for variable, value in dotenv_values(DIRECTORY / "pixrelay.env").items():
        monkeypatch.setenv(variable, value.replace(mount, str(tmp_path)))

    settings = load_settings(PathOptions(DIRECTORY / "standalone.config.json"), needs_pixiv=True)

    assert (ours, settings.loaded.warnings) == ({"name": "pixrelay"}, ())
    assert container["envFrom"] == [{"configMapRef": {"name": "pixrelay-env"}}]
    for key in tmp_path.iterdir():
        assert settings.env[key.name] == key.read_text()


def test_the_config_is_the_starter():
    files = (DIRECTORY / "standalone.config.json", ROOT / "cli/pixrelay/commands/starter.jsonc")
    ours, starter = (parse(file.read_text("utf-8"), ".json") for file in files)

    assert ours == starter


def test_the_backup_job_may_reach_nats_and_needs_nothing_else(deployment, tmp_path):
    pod = OBJECTS["CronJob", "pixrelay-backup"]["spec"]["jobTemplate"]["spec"]["template"]
    [container] = pod["spec"]["containers"]
    [rule] = OBJECTS["NetworkPolicy", "pixrelay-servers"]["spec"]["ingress"]
    [allowed] = rule["from"][0]["podSelector"]["matchExpressions"]
    env = dict.fromkeys(("PIXRELAY_DATABASE_URL", "PIXIV_REFRESH_TOKEN", "SCHEDULER_TRIGGER_TOKEN"))
    env |= {each["name"]: each["value"] for each in container["env"] if "value" in each}
    volume = container["volumeMounts"][0]["mountPath"]

    arguments = [each.replace(volume, str(tmp_path)) for each in container["args"]]
    result = deployment.cli(*arguments, env=env)

    assert (result.returncode, result.stderr, len(list(tmp_path.glob("*.zip")))) == (0, "", 1)
    assert pod["metadata"]["labels"][allowed["key"]] in allowed["values"]
