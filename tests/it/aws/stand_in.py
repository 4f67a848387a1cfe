"""Serves AWS with moto, behind botocore's signer and the trust policies in a folder, which is the one argument.

It prints each call that it gets, and each object, entry and record that boto3 reads back.
"""

import hashlib
import io
import json
import os
import re
import sys
import threading
import time
from pathlib import Path
from urllib.parse import quote

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

import boto3
from botocore.auth import S3SigV4Auth, SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from moto.iam.access_control import IAMPolicy, PermissionResult
from moto.server import DomainDispatcherApplication, create_backend_app
from moto.sts.models import sts_backends
from werkzeug.serving import make_server
from werkzeug.wrappers import Request, Response

REGION = "eu-west-1"
moto = DomainDispatcherApplication(create_backend_app)
printing = threading.Lock()


def say(**fields):
    with printing:
        print(json.dumps(fields), flush=True)


def serve(address, app):
    server = make_server(address, 0, app, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server.port


def caller(key_id):
    """Its ARN, and its credentials."""
    if key_id == "AKIATEMPORARY":
        return "temporary", Credentials(key_id, "temporary-secret", "temporary/session+token")
    if key_id == key["AccessKeyId"]:
        return user["Arn"], Credentials(key_id, key["SecretAccessKey"])
    (role,) = (it for it in sts_backends["123456789012"]["aws"].assumed_roles if it.access_key_id == key_id)
    return role.role_arn, Credentials(key_id, role.secret_access_key, role.session_token)


def signer_of(request):
    """The ARN that signed it, if botocore comes to the same signature."""
    pattern = r"Credential=(.+?)/\d+/(.+?)/(.+?)/.*SignedHeaders=(.+?), *Signature=(.+)"
    key_id, region, service, names, signature = re.search(pattern, request.headers["Authorization"]).groups()
    arn, credentials = caller(key_id)
    headers = {name: request.headers[name] for name in names.split(";")}
    # AWS spells the path anew from what it means.
    url = f"http://{request.host}{quote(request.path, safe='/~')}"
    signed = AWSRequest(request.method, url, headers, request.get_data())
    signed.context["timestamp"] = request.headers["X-Amz-Date"]
    auth = (S3SigV4Auth if service == "s3" else SigV4Auth)(credentials, service, region)
    is_right = (
        signature == auth.signature(auth.string_to_sign(signed, auth.canonical_request(signed)), signed)
        and headers.get("x-amz-security-token") == credentials.token
        and all(name.lower() in headers for name, _ in request.headers if name.lower().startswith("x-amz-"))
        and (service != "s3" or headers["x-amz-content-sha256"] == hashlib.sha256(signed.data).hexdigest())
    )
    return arn if is_right else None


def trusts(form, principal):
    policy = IAMPolicy((Path(sys.argv[1]) / form["RoleArn"].split("/")[-1]).read_text())
    conditions = {"sts:ExternalId": form.get("ExternalId")}
    verdict = policy.is_action_permitted("sts:AssumeRole", form["RoleArn"], principal, conditions)
    return verdict == PermissionResult.PERMITTED


def refusal(code):
    return Response(f"<ErrorResponse><Error><Code>{code}</Code></Error></ErrorResponse>", 403)


@Request.application
def guarded(request):
    body = request.get_data()
    form = request.form.to_dict()
    is_open = form.get("Action") == "AssumeRoleWithWebIdentity"
    principal = None if is_open else signer_of(request)
    say(what=form.get("Action", "delivery"), by=principal, form=form)
    if not (is_open or principal):
        return refusal("SignatureDoesNotMatch")
    if form.get("Action") == "AssumeRole" and not trusts(form, principal):
        return refusal("AccessDenied")
    return Response.from_app(moto, request.environ | {"wsgi.input": io.BytesIO(body)}, buffered=True)


session, endpoint = (
    boto3.Session("a", "b", region_name=REGION),
    f"http://127.0.0.1:{serve('127.0.0.1', moto)}",
)
iam, s3, sqs, events, kinesis = (
    session.client(name, endpoint_url=endpoint) for name in ("iam", "s3", "sqs", "events", "kinesis")
)
user = iam.create_user(UserName="outhook")["User"]
key = iam.create_access_key(UserName="outhook")["AccessKey"]
s3.create_bucket(Bucket="orders", CreateBucketConfiguration={"LocationConstraint": REGION})
queue = sqs.create_queue(QueueName="orders")["QueueUrl"]
events.create_event_bus(Name="orders")
events.put_rule(Name="all", EventBusName="orders", EventPattern=json.dumps({"source": [{"exists": True}]}))
target = {"Id": "queue", "Arn": f"arn:aws:sqs:{REGION}:123456789012:orders"}
events.put_targets(Rule="all", EventBusName="orders", Targets=[target])
kinesis.create_stream(StreamName="orders", ShardCount=1)
shard = kinesis.list_shards(StreamName="orders")["Shards"][0]["ShardId"]
place = kinesis.get_shard_iterator(StreamName="orders", ShardId=shard, ShardIteratorType="TRIM_HORIZON")
place, seen = place["ShardIterator"], set()

# No destination may reach the second address.
ports = {"port": serve("127.0.0.1", guarded), "sts": f"http://127.0.0.2:{serve('127.0.0.2', guarded)}"}
print("Ready:", json.dumps(ports | {"id": key["AccessKeyId"], "secret": key["SecretAccessKey"]}), flush=True)

while True:
    time.sleep(0.3)
    for name in {it["Key"] for it in s3.list_objects_v2(Bucket="orders").get("Contents", [])} - seen:
        seen.add(name)
        read = s3.get_object(Bucket="orders", Key=name)
        say(what="object", key=name, body=read["Body"].read().decode(), metadata=read["Metadata"])
    for message in sqs.receive_message(QueueUrl=queue, MaxNumberOfMessages=10).get("Messages", []):
        say(what="message", body=json.loads(message["Body"]))
        sqs.delete_message(QueueUrl=queue, ReceiptHandle=message["ReceiptHandle"])
    read = kinesis.get_records(ShardIterator=place)
    place = read["NextShardIterator"]
    for record in read["Records"]:
        say(what="record", key=record["PartitionKey"], body=json.loads(record["Data"]))
