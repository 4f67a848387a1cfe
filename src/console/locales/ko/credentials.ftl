# A destination's headers, authentication and certificates.
action-credential-options = 헤더, 인증 및 인증서
label-certificates = 인증서
label-expires = 만료
label-trust-policy = IAM에서 이 신뢰 정책으로 역할을 만드세요
    .unknown = AWS가 이 서비스의 자격 증명을 아직 확인하지 않아 신뢰 정책을 표시할 수 없습니다. 잠시 후 다시 시도하거나 운영자에게 문의하세요.

auth-aws = AWS 액세스 키
auth-aws_role = AWS 역할
auth-basic = Basic
auth-oauth2 = OAuth2

field-access-key-id = 액세스 키 ID
field-audience = 대상(audience)
    .hint = 선택 사항입니다.
field-auth = 인증
field-aws-auth = AWS 접근 방식
field-aws-target = 버스 또는 스트림
    .hint = 이름 또는 ARN입니다.
field-ca = 신뢰할 인증 기관
    .hint = 사설 인증서나 자체 서명 인증서를 쓰는 수신 서버용입니다. 비워 두면 저장된 값을 유지합니다.
field-client-certificate = 클라이언트 인증서
    .hint = PEM 형식입니다. 키와 함께 비워 두면 저장된 값을 유지합니다.
field-client-id = 클라이언트 ID
field-client-key = 개인 키
    .hint = 저장한 뒤에는 다시 표시되지 않습니다.
field-client-secret = 클라이언트 시크릿
    .hint = 저장한 뒤에는 다시 표시되지 않습니다.
field-headers = 추가 헤더
    .hint = 한 줄에 하나씩 “이름: 값”으로 입력하세요. 값은 다시 표시되지 않으며, 값 없이 이름만 두면 저장된 값을 유지합니다.
field-params = 추가 매개변수
    .hint = 선택 사항입니다. resource=https://api.example.com 처럼 한 줄에 하나씩 “이름=값”으로 입력하세요.
field-password = 비밀번호
    .hint = 저장한 뒤에는 다시 표시되지 않습니다.
field-region = 리전
    .hint = URL에 리전이 없을 때만 eu-west-1 처럼 입력하세요.
field-remove-tls = 저장된 인증서와 키 삭제
field-role-arn = 역할 ARN
    .hint = arn:aws:iam::123456789012:role/events 와 같은 형태입니다. 외부 ID를 요구하지 않는 역할은 사용할 수 없습니다.
field-scopes = 스코프
    .hint = 선택 사항이며 공백으로 구분합니다.
field-secret-access-key = 비밀 액세스 키
    .hint = 저장한 뒤에는 다시 표시되지 않습니다.
field-session-token = 세션 토큰
    .hint = 임시 키에만 필요합니다. 저장한 뒤에는 다시 표시되지 않습니다.
field-token-url = 토큰 URL
field-username = 사용자 이름

loss-warning = 아직 저장하지 않았습니다. 아래 내용을 확인한 뒤 다시 저장하세요.
loss-auth = 비밀번호와 시크릿은 다른 호스트로 넘어가지 않습니다. 아래에 다시 입력하지 않으면 인증이 삭제됩니다.
loss-header = { $name } 헤더는 다른 호스트로 넘어가지 않습니다. 아래에 값을 다시 입력하지 않으면 삭제됩니다.
loss-old-secret = nn 형식은 서명을 하나만 담을 수 있어 이전 시크릿이 즉시 중단됩니다.
loss-tls = 인증서는 다른 호스트로 넘어가지 않습니다. 아래에 다시 붙여 넣지 않으면 삭제됩니다.
