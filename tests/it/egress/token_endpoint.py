"""An OAuth2 token endpoint built on Authlib. Arguments: certificate, key, and how clients authenticate."""

import hmac
import json
import sys

from authlib.integrations.flask_oauth2 import AuthorizationServer
from authlib.oauth2.rfc6749 import ClientMixin, grants
from flask import Flask, Response, request
from werkzeug.serving import make_server

certificate, key, auth_method = sys.argv[1:]


class Client(ClientMixin):
    def get_client_id(self) -> str:
        return "shop:1"

    def check_client_secret(self, client_secret: str) -> bool:
        return hmac.compare_digest(client_secret, "s3cret +/%41&=")

    def check_endpoint_auth_method(self, method: str, endpoint: str) -> bool:
        return method == auth_method

    def check_grant_type(self, grant_type: str) -> bool:
        return grant_type == "client_credentials"

    def get_allowed_scope(self, scope: str | None) -> str:
        return scope or ""


class Grant(grants.ClientCredentialsGrant):
    TOKEN_ENDPOINT_AUTH_METHODS = (auth_method,)


def find_client(client_id: str) -> Client | None:
    return Client() if client_id == Client().get_client_id() else None


def print_token(token: dict[str, object], _: object) -> None:
    print(json.dumps(token | {"audience": request.form.get("audience")}), flush=True)


app = Flask(__name__)
app.config["OAUTH2_TOKEN_EXPIRES_IN"] = {"client_credentials": 3600}
app.config["OAUTH2_SCOPES_SUPPORTED"] = ["hooks:write", "orders"]
authorization = AuthorizationServer(app, query_client=find_client, save_token=print_token)
authorization.register_grant(Grant)


@app.post("/token")
def issue_token() -> Response:
    return authorization.create_token_response()


server = make_server("127.0.0.1", 0, app, threaded=True, ssl_context=(certificate, key))
print(f"Listening on port {server.port}", flush=True)
server.serve_forever()
