"""SCRAM and OAuth over TLS, with the documented access rules and no others."""

import base64
import json
import subprocess
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    ConfigResource,
    ResourcePatternType,
    ResourceType,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from tests.kafka.daemons import CLIENTS, ROOT, readings
from tests.kafka.test_review import command
from tests.kafka.windowed import windows_topic

pytestmark = pytest.mark.apache

SECRET = "correct-horse"
INCIDENT = [("a", "open"), ("a", "recovered")]
DOCUMENTED = [
    ("group", "Read"), ("input", "Read"),
    ("alerts", "Write"), ("alerts", "Read"), ("alerts", "Create"),
    ("dead", "Write"), ("dead", "Create"),
]  # fmt: skip


class User:
    """A new user, for a site whose output topics do not exist yet."""

    def __init__(self, site):
        self.site, self.name, admin = site, f"user-{site.topic}", site.broker.admin
        site.alerts_topic = f"{site.topic}.alerts"
        self.names = {"group": site.group, "input": site.topic, "alerts": site.alerts_topic}
        self.names["dead"] = f"{site.topic}.dead"
        self.names["expected"] = f"{site.alerts_topic}.expected"
        self.names["windows"] = windows_topic(site)
        scram = ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, 4096)
        login = UserScramCredentialUpsertion(self.name, scram, SECRET.encode())
        admin.alter_user_scram_credentials([login])[self.name].result()
        site.send([b"{", *readings(400, faults=[("a", [300])])])
        self.configure()

    def configure(self, stream=None, **settings):
        cluster = self.site.broker.faults
        usual = {
            "brokers": cluster.secure_address,
            "security_protocol": "SASL_SSL",
            "ssl_ca_file": str(cluster.authority_file),
            "sasl_mechanism": "SCRAM-SHA-512",
            "sasl_username": self.name,
            "sasl_password": SECRET,
            "dead_letter_topic": self.names["dead"],
        }
        self.site.configure(kafka=usual | settings, **stream or {})

    def grant(self, rules):
        bindings = [
            AclBinding(
                ResourceType.GROUP if role == "group" else ResourceType.TOPIC,
                self.names[role], ResourcePatternType.LITERAL, f"User:{self.name}", "*",
                AclOperation[right.upper()], AclPermissionType.ALLOW,
            )
            for role, right in rules
        ]  # fmt: skip
        for granting in self.site.broker.admin.create_acls(bindings).values():
            granting.result()

    def lacks(self, role, right):
        return (
            f"lacks {right} on the {'group' if role == 'group' else 'topic'} '{self.names[role]}'"
        )


def test_the_documented_rights_are_enough(site):
    user = User(site)
    user.grant(DOCUMENTED)
    log = site.run_to_end().log + site.run_to_end().log
    assert site.story() == INCIDENT and len(site.broker.messages(user.names["dead"])) == 1
    assert "not authorized" not in log and SECRET not in log

    user.configure(sasl_password="battery staple")
    assert "authentication failed" in site.start().ends(status=1).log


def test_windows_need_three_more_rights(site):
    user = User(site)
    user.configure({"every": "2s"})
    user.grant([*DOCUMENTED, ("windows", "Write"), ("windows", "Read")])
    assert user.lacks("windows", "Create") in site.start("--until-end").ends(status=1).log
    user.grant([("windows", "Create")])
    assert "not authorized" not in site.run_to_end().log
    assert site.story() == INCIDENT and len(site.broker.partitions(user.names["windows"])) == 1


@pytest.mark.parametrize("rule", DOCUMENTED, ids=" ".join)
def test_a_missing_right_is_named(site, rule):
    user = User(site)
    user.grant(set(DOCUMENTED) - {rule})
    site.start("--from-beginning").says(user.lacks(*rule))
    others = [user.lacks(*other) for other in DOCUMENTED if other != rule]
    assert not any(other in site.daemons[0].log for other in others)


def test_check_names_a_missing_right_and_granting_it_loses_no_alert(site):
    user = User(site)
    site.broker.create(site.alerts_topic, 1)
    user.grant(set(DOCUMENTED) - {("alerts", "Write")})
    check = [sys.executable, "-m", "stream_outliers", "check", site.config]
    shown = subprocess.run(check, capture_output=True, text=True, cwd=ROOT).stdout
    assert user.lacks("alerts", "Write") in shown

    daemon = site.start("--from-beginning")
    daemon.until(lambda: user.lacks("alerts", "Write") in daemon.get("/readyz")[1])
    user.grant([("alerts", "Write")])
    daemon.until(lambda: site.story() == INCIDENT and daemon.get("/readyz")[0] == 200)


@pytest.mark.parametrize("client", CLIENTS)
def test_expected_makes_a_compacted_topic_with_the_documented_rights(site, client):
    user = User(site)
    user.configure(client=client)
    user.grant(DOCUMENTED)
    assert "`expected` takes effect only with Read" in site.run_to_end().log
    incident = site.alerts()[0]["incident"]
    assert incident in command("incidents", site.config)

    user.grant([("expected", right) for right in ("Read", "Write", "Create")])
    command("expected", incident, site.config)
    topic = ConfigResource(ResourceType.TOPIC, user.names["expected"])
    settings = site.broker.admin.describe_configs([topic])[topic].result()
    assert settings["cleanup.policy"].value == "compact"
    site.send(readings(range(400, 800), faults=[("a", [700]), ("b", [700])]))
    site.run_to_end()
    assert site.story() == [*INCIDENT, ("b", "open"), ("b", "recovered")]


class Issuer(BaseHTTPRequestHandler):
    """Gives unsigned tokens, which the broker's stock validator takes."""

    def do_POST(self):
        form = self.rfile.read(int(self.headers["Content-Length"]))
        name, secret = (
            base64.b64decode(self.headers["Authorization"].split()[1]).decode().split(":")
        )
        is_valid = secret == SECRET and form == b"grant_type=client_credentials&scope=kafka"
        parts = (
            {"alg": "none"},
            {"sub": name, "iat": int(time.time()), "exp": int(time.time()) + 600},
        )
        encoded = [base64.urlsafe_b64encode(json.dumps(part).encode()).decode() for part in parts]
        token = "".join(f"{part.rstrip('=')}." for part in encoded)
        self.send_response(200 if is_valid else 401)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        answer = (
            {"access_token": token, "expires_in": 600} if is_valid else {"error": "invalid_client"}
        )
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *arguments):
        pass


def test_oauth_client_credentials(site):
    user = User(site)
    user.grant(DOCUMENTED)
    with ThreadingHTTPServer(("127.0.0.1", 0), Issuer) as issuer:
        Thread(target=issuer.serve_forever, args=(0.05,), daemon=True).start()
        oauth = {"sasl_mechanism": "OAUTHBEARER", "oauth_scope": "kafka"}
        oauth["oauth_token_url"] = f"http://127.0.0.1:{issuer.server_port}/token"
        user.configure(**oauth)
        assert SECRET not in site.run_to_end().log and site.story() == INCIDENT

        user.configure(**oauth, sasl_password="battery-staple")
        refused = site.start().ends(status=1).log
        assert "authentication failed" in refused and "battery" not in refused
        issuer.shutdown()
