# A destination's headers, authentication and certificates.
action-credential-options = Headers, authentication and certificates
label-certificates = Certificates
label-expires = Expires
label-trust-policy = Create a role in IAM with this trust policy
    .unknown = The trust policy cannot be shown, as AWS has not confirmed this service’s identity. Try again later, or ask the operator.

auth-aws = AWS access key
auth-aws_role = AWS role
auth-basic = Basic
auth-oauth2 = OAuth2

field-access-key-id = Access key ID
field-audience = Audience
    .hint = Optional.
field-auth = Authentication
field-aws-auth = Access to AWS
field-aws-target = Bus or stream
    .hint = Its name or ARN.
field-ca = Trusted authority
    .hint = For a receiver with a private or self-signed certificate. Leave it empty to keep the stored one.
field-client-certificate = Client certificate
    .hint = In PEM. Leave it and the key empty to keep the stored ones.
field-client-id = Client ID
field-client-key = Private key
    .hint = It is never shown again.
field-client-secret = Client secret
    .hint = It is never shown again.
field-headers = Extra headers
    .hint = One on each line, as Name: value. Values are never shown again; a name with no value keeps the stored one.
field-params = More parameters
    .hint = Optional. One on each line, as name=value, such as resource=https://api.example.com.
field-password = Password
    .hint = It is never shown again.
field-region = Region
    .hint = Only if the URL names none, such as eu-west-1.
field-remove-tls = Remove the stored certificates and key
field-role-arn = Role ARN
    .hint = Such as arn:aws:iam::123456789012:role/events. A role that does not demand the external ID is refused.
field-scopes = Scopes
    .hint = Optional, with spaces between them.
field-secret-access-key = Secret access key
    .hint = It is never shown again.
field-session-token = Session token
    .hint = Only for a temporary key. It is never shown again.
field-token-url = Token URL
field-username = User name

loss-warning = Nothing is saved yet. Read this, then save again.
loss-auth = The password or secret does not follow the URL to another host. Enter it again below, or authentication is removed.
loss-header = The header { $name } does not follow the URL to another host. Enter its value again below, or it is removed.
loss-old-secret = Format nn has room for one signature, so the old secret stops signing at once.
loss-tls = Certificates do not follow the URL to another host. Paste them again below, or they are removed.
