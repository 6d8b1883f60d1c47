"""OAuth's client credentials grant, which librdkafka has built in and kafka-python lacks."""

import base64
import json
import time
from urllib.parse import urlencode
from urllib.request import Request, urlopen

from kafka import errors
from kafka.net.sasl.oauth import AbstractTokenProvider

from stream_outliers.config.kafka import KafkaSettings
from stream_outliers.kafka.clients.interface import REQUEST_SECONDS


class ClientCredentials(AbstractTokenProvider):
    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self._token, self._renew_at = "", 0.0

    def token(self) -> str:
        if time.monotonic() >= self._renew_at:
            try:
                with urlopen(self._request(), timeout=REQUEST_SECONDS) as response:
                    answer = json.load(response)
                self._token = answer["access_token"]
                self._renew_at = time.monotonic() + float(answer.get("expires_in", 0)) / 2
            except (OSError, ValueError, LookupError) as error:
                is_refusal = getattr(error, "code", None) in (400, 401, 403)
                kind = errors.SaslAuthenticationFailedError if is_refusal else errors.KafkaError
                raise kind(f"no token from oauth_token_url: {error}") from None
        return self._token

    def _request(self) -> Request:
        settings = self._settings
        form = {"grant_type": "client_credentials", "scope": settings.oauth_scope}
        body = urlencode({name: value for name, value in form.items() if value})
        request = Request(str(settings.oauth_token_url), body.encode())
        login = f"{settings.sasl_username}:{settings.secret('sasl_password')}".encode()
        request.add_unredirected_header(
            "Authorization", f"Basic {base64.b64encode(login).decode()}"
        )
        return request
