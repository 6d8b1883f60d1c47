"""TLS with a client certificate, and SASL, through both clients."""

import ssl

import pytest
import trustme

from stream_outliers.config.kafka import KafkaSettings
from stream_outliers.errors import InputError
from stream_outliers.kafka.clients.connect import open_client, sample
from stream_outliers.kafka.clients.interface import BrokerError
from tests.kafka.daemons import CLIENTS, readings
from tests.kafka.gateway import gateway

pytestmark = pytest.mark.mock

PASSWORD, WRONG_PASSWORD = "correct horse", "battery staple"


@pytest.fixture
def secured(site, tmp_path):
    """The `[kafka]` settings for a broker behind the gateway, but for the password."""
    site.send(readings(400, faults=[("a", [300])]))
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED
    ours = authority.issue_cert("daemon.example")
    settings = {"security_protocol": "SASL_SSL", "sasl_username": "daemon"}
    files = {"ca": authority.cert_pem, "certificate": ours.cert_chain_pems[0]}
    for name, content in (files | {"key": ours.private_key_pem}).items():
        content.write_to_path(tmp_path / name)
        settings[f"ssl_{name}_file"] = str(tmp_path / name)
    with gateway(site.broker.faults, context, "daemon", PASSWORD) as address:
        yield settings | {"brokers": address}


@pytest.mark.parametrize("client", CLIENTS)
def test_the_right_password_works_and_a_wrong_one_is_named_but_never_shown(site, secured, client):
    site.configure(kafka=secured | {"client": client})
    refused = site.start(environment={"STREAM_OUTLIERS_KAFKA__SASL_PASSWORD": WRONG_PASSWORD})
    assert "authentication failed" in refused.ends(status=1).log

    (secret := site.folder / "password").write_text(PASSWORD + "\n")
    site.configure(kafka=secured | {"client": client, "sasl_password_file": str(secret)})
    accepted = site.run_to_end()
    assert WRONG_PASSWORD not in refused.log and PASSWORD not in accepted.log
    host, port = site.broker.address.split(":")
    site.broker.faults.advertise(host, int(port))
    assert site.story() == [("a", "open"), ("a", "recovered")]


@pytest.mark.parametrize("client", CLIENTS)
def test_a_certificate_from_another_authority_is_refused(site, secured, client):
    trustme.CA().cert_pem.write_to_path(secured["ssl_ca_file"])
    settings = KafkaSettings(**secured, client=client, sasl_password=PASSWORD)
    assert PASSWORD not in repr(settings)
    with pytest.raises(BrokerError, match="certificate verify failed"):
        sample(open_client(settings, site.group), site.topic, 1)


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.parametrize("name", ["ssl_ca_file", "ssl_key_password_file"])
def test_a_missing_file_is_named(broker, tmp_path, client, name):
    path = str(tmp_path / "absent")
    settings = KafkaSettings(
        brokers=broker.address, client=client, security_protocol="SSL", **{name: path}
    )
    with pytest.raises(InputError, match=name) as refusal:
        sample(open_client(settings, "group"), "topic", 1)
    assert (path in str(refusal.value)) == ("password" not in name)  # it may be the password


def test_credentials_without_a_protocol_that_uses_them_are_refused():
    with pytest.raises(ValueError, match="security_protocol"):
        KafkaSettings(sasl_username="daemon")
