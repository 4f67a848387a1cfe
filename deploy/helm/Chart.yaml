apiVersion: v2
name: outhook
description: Outbound webhook service, on your PostgreSQL
version: 0.1.0
appVersion: 0.1.0
# For the sleep before a pod stops; the image has no shell.
kubeVersion: ">=1.30.0-0"
