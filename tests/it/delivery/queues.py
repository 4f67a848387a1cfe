"""Serves SQS with moto, which checks signatures, and prints each message that boto3 reads. Arguments: certificate, key."""

import json
import os
import sys
import threading

# The three calls that make a key are the only ones that need none.
os.environ["INITIAL_NO_AUTH_ACTION_COUNT"] = "3"
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

import boto3
from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import make_server

app = DomainDispatcherApplication(create_backend_app)
plain = make_server("127.0.0.1", 0, app, threaded=True)
secure = make_server("127.0.0.1", 0, app, threaded=True, ssl_context=tuple(sys.argv[1:]))
for server in (plain, secure):
    threading.Thread(target=server.serve_forever, daemon=True).start()


def client(service, key_id, secret):
    session = boto3.Session(key_id, secret, region_name="us-east-1")
    return session.client(service, endpoint_url=f"http://127.0.0.1:{plain.port}")


iam = client("iam", "none", "none")
iam.create_user(UserName="outhook")
policy = {"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "sqs:*", "Resource": "*"}]}
iam.put_user_policy(UserName="outhook", PolicyName="queues", PolicyDocument=json.dumps(policy))
key = iam.create_access_key(UserName="outhook")["AccessKey"]

sqs = client("sqs", key["AccessKeyId"], key["SecretAccessKey"])
queues = {"orders": {}, "orders.fifo": {"FifoQueue": "true"}, "small": {"MaximumMessageSize": "1024"}}
urls = {
    name: sqs.create_queue(QueueName=name, Attributes=given)["QueueUrl"] for name, given in queues.items()
}
auth = {"type": "aws", "access_key_id": key["AccessKeyId"], "secret_access_key": key["SecretAccessKey"]}
print("Ready:", json.dumps({"port": secure.port, "auth": auth}), flush=True)

while True:
    for name, url in urls.items():
        reply = sqs.receive_message(
            QueueUrl=url,
            MaxNumberOfMessages=10,
            WaitTimeSeconds=1,
            MessageAttributeNames=["All"],
            MessageSystemAttributeNames=["All"],
        )
        for message in reply.get("Messages", []):
            print(json.dumps(message | {"Queue": name}), flush=True)
            sqs.delete_message(QueueUrl=url, ReceiptHandle=message["ReceiptHandle"])
