"""Asks the real promtool which of the shipped alerts fire."""

import re
import shutil
import subprocess

import pytest
import yaml

from tests.support.paths import ROOT

FILE = ROOT / "deploy" / "alerts.yaml"
RULES = {rule["alert"]: rule for rule in yaml.safe_load(FILE.read_text())["groups"][0]["rules"]}
METRICS = set(re.findall(r"pixrelay_\w+", " ".join(rule["expr"] for rule in RULES.values())))


def promtool(*arguments, **options):
    if not shutil.which("promtool"):
        pytest.skip("promtool is not on PATH")
    result = subprocess.run(["promtool", *arguments], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr


def assert_firing(directory, series, *, minutes, alerts):
    """With each series at its value for `minutes`, exactly these alerts fire."""
    test = {
        "interval": "1m",
        "input_series": [
            {"series": name, "values": f"{value:f}+0x{minutes}"} for name, value in series.items()
        ],
        "promql_expr_test": [
            {
                "expr": 'group by (alertname) (ALERTS{alertstate="firing"})',
                "eval_time": f"{minutes}m",
                "exp_samples": [{"labels": f'{{alertname="{a}"}}', "value": 1} for a in alerts],
            }
        ],
    }
    path = directory / "rules-test.yaml"
    path.write_text(yaml.safe_dump({"rule_files": [str(FILE)], "tests": [test]}))
    promtool("test", "rules", path)
