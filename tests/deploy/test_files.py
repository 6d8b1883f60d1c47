"""Every file in deploy/ goes through its own validator."""

import json
import subprocess
import sys
import tomllib

import pytest
import yaml

from stream_outliers.config.load import load_config
from tests.programs import program
from tests.scraping import COMMAND, ENVIRONMENT, ROOT

DEPLOY = ROOT / "deploy"
CHART = DEPLOY / "helm" / "stream-outliers"

LEAST_VALUES = {
    "image": {"repository": "stream-outliers"},
    "config": {"kafka": {"brokers": "kafka:9092"}, "stream": [{"topic": "pumps"}]},
}
MOST_VALUES = {
    "image": {"repository": "stream-outliers", "tag": "1", "pullSecrets": ["pull"]},
    "config": {
        "kafka": {"brokers": "kafka:9092"},
        "state": {"history": 5_000_000},
        "stream": [{"topic": "a", "sensitivity": 1.5, "detector": [{"type": "lof", "k": 8}]}],
    },
    "secrets": {"env": "passwords", "files": "certificates"},
    "autoscaling": {"enabled": True, "lagThreshold": 2_000_000, "authenticationRef": "kafka"},
    "state": {"url": "s3://bucket/prefix"},
    "monitoring": {
        "podMonitor": True,
        "rules": True,
        "dashboard": True,
        "grafanaUrl": "https://grafana.example/",
        "labels": {"release": "prometheus"},
    },
    "serviceAccountName": "outliers",
    "podAnnotations": {"team": "plant"},
    "nodeSelector": {"pool": "fast"},
    "tolerations": [{"key": "spot", "operator": "Exists"}],
}


def attempt(*command):
    return subprocess.run(command, text=True, capture_output=True, env=ENVIRONMENT)


def output(*command):
    result = attempt(*command)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def helm(tmp_path, verb, values):
    (tmp_path / "values.yaml").write_text(yaml.safe_dump(values))
    return program("helm"), *verb.split(), CHART, "--values", tmp_path / "values.yaml"


def render(tmp_path, values):
    """The manifests by kind. Those of Kubernetes' own kinds are checked against its schemas."""
    output(*helm(tmp_path, "lint --strict", values))
    manifests = [*filter(None, yaml.safe_load_all(output(*helm(tmp_path, "template x", values))))]
    built_in = [each for each in manifests if each["apiVersion"] in ("v1", "apps/v1")]
    (tmp_path / "manifests.yaml").write_text(yaml.safe_dump_all(built_in))
    output(program("kubernetes-validate"), "--strict", tmp_path / "manifests.yaml")
    (tmp_path / "config.toml").write_text(
        next(each for each in built_in if "config.toml" in each.get("data", ()))["data"][
            "config.toml"
        ]
    )
    return {each["kind"]: each for each in manifests}, load_config(str(tmp_path / "config.toml"))


def test_the_chart_needs_only_an_image_brokers_and_a_topic(tmp_path):
    manifests, config = render(tmp_path, LEAST_VALUES)
    assert set(manifests) == {"ConfigMap", "Deployment", "PersistentVolumeClaim"}
    deployment = manifests["Deployment"]["spec"]
    [container] = deployment["template"]["spec"]["containers"]
    assert deployment["strategy"]["type"] == "Recreate"
    assert config.state.location in [mount["mountPath"] for mount in container["volumeMounts"]]
    assert container["livenessProbe"]["httpGet"]["path"] == "/healthz"
    assert container["readinessProbe"]["httpGet"]["path"] == "/readyz"


def test_the_chart_and_the_changelog_have_the_version_of_the_package():
    version = tomllib.loads((DEPLOY.parent / "pyproject.toml").read_text())["project"]["version"]
    chart = yaml.safe_load((DEPLOY / "helm" / "stream-outliers" / "Chart.yaml").read_text())
    assert (chart["version"], chart["appVersion"]) == (version, version)
    assert f"\n## {version}\n" in (DEPLOY.parent / "CHANGELOG.md").read_text()


def test_the_chart_with_everything_on(tmp_path):
    manifests, config = render(tmp_path, MOST_VALUES)
    assert (config.state.location, config.state.history) == ("s3://bucket/prefix", 5_000_000)
    assert config.stream[0].detector[0].k == 8
    assert "replicas" not in manifests["Deployment"]["spec"]
    [trigger] = manifests["ScaledObject"]["spec"]["triggers"]
    assert trigger["metadata"]["consumerGroup"] == config.kafka.group
    assert trigger["metadata"]["lagThreshold"] == "2000000"

    rules = yaml.safe_dump(manifests["PrometheusRule"]["spec"])
    assert "https://grafana.example/d/stream-outliers" in rules and "localhost" not in rules
    (tmp_path / "rules.yml").write_text(rules)
    output(program("promtool"), "check", "rules", tmp_path / "rules.yml")


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"replicas": 2}, "needs shared state"),
        ({"autoscaling": {"enabled": True}}, "needs shared state"),
        ({"replicas": 2, "state": {"accessMode": "ReadWriteMany"}}, None),
        ({"config": {"kafka": {"brokers": "b:1"}}}, "set config.stream[0].topic"),
        (
            {
                "config": {
                    "kafka": {"brokers": "b:1", "sasl_password": "x"},
                    "stream": [{"topic": "t"}],
                }
            },
            "give passwords through secrets",
        ),
    ],
)
def test_the_chart_refuses_what_would_go_wrong(tmp_path, values, complaint):
    result = attempt(*helm(tmp_path, "template x", LEAST_VALUES | values))
    assert complaint in result.stderr if complaint else result.returncode == 0


def test_dockerfile():
    assert output(program("hadolint"), DEPLOY / "docker" / "Dockerfile") == ""


def test_compose_stack():
    compose = [program("docker-compose"), "-f", DEPLOY / "compose" / "compose.yaml"]
    services = json.loads(output(*compose, "config", "--format", "json"))["services"]
    for service in services.values():
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", ()))
        for volume in service.get("volumes", ()):
            assert volume["type"] != "bind" or (ROOT / volume["source"]).exists()
    config = load_config(str(DEPLOY / "compose" / "config.toml"))
    simulator = services["simulator"]["command"]
    assert {config.kafka.brokers, config.stream[0].topic} <= set(simulator)
    output(*COMMAND, *simulator, "--help")


def test_systemd_unit(tmp_path):
    unit = (DEPLOY / "systemd" / "stream-outliers.service").read_text()
    installed = tmp_path / "stream-outliers.service"
    installed.write_text(unit.replace("/opt/stream-outliers/bin/stream-outliers", sys.executable))
    result = attempt(program("systemd-analyze"), "verify", installed)
    assert result.returncode == 0 and installed.name not in result.stderr, result.stderr


def test_prometheus_configuration_and_rules():
    output(program("promtool"), "check", "config", DEPLOY / "prometheus" / "prometheus.yml")
    output(program("promtool"), "test", "rules", DEPLOY / "prometheus" / "rules.test.yml")


@pytest.mark.parametrize(("severity", "receiver"), [("page", "on-call"), ("warning", "tickets")])
def test_alertmanager_routes(severity, receiver):
    path = DEPLOY / "prometheus" / "alertmanager.yml"
    output(program("amtool"), "check-config", path)
    routes = ["config", "routes", "test", f"--config.file={path}", f"severity={severity}"]
    assert output(program("amtool"), *routes).split() == [receiver]


def test_the_dashboard_is_what_grafanas_sdk_builds():
    built = output(sys.executable, DEPLOY / "grafana" / "build_dashboard.py")
    assert json.loads(built) == json.loads((DEPLOY / "grafana" / "dashboard.json").read_text())
