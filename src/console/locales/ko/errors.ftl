## Error pages

problem-dead-link = 사용할 수 없는 링크입니다
    .about = 링크는 10분 동안 한 번만 사용할 수 있습니다. 이전 화면으로 돌아가 콘솔을 다시 열어 주세요.
problem-forbidden = 권한이 없습니다
    .about = 현재 역할로는 할 수 없는 작업입니다. 팀 소유자에게 문의하세요.
problem-internal = 문제가 발생했습니다
    .about = 서버 내부 오류이며 로그에 기록되었습니다.
problem-no-team = 소속된 팀이 없습니다
    .about = 팀 소유자에게 추가를 요청한 뒤 콘솔을 다시 열어 주세요.
problem-not-found = 페이지를 찾을 수 없습니다
    .about = 존재하지 않거나 삭제된 페이지, 또는 다른 팀의 페이지입니다.
problem-read-only = 소유자와 결제 담당자만 변경할 수 있습니다.
problem-refused = 요청을 처리할 수 없습니다
problem-stale-form = 만료된 양식입니다
    .about = 변경된 내용은 없습니다. 이전 페이지를 새로고침한 뒤 다시 시도하세요.
problem-throttled = 요청이 너무 많습니다
    .about = 지금은 더 보낼 수 없습니다. { $wait } 뒤에 다시 시도하세요.
problem-too-large = 입력한 내용이 너무 깁니다
    .about = 변경된 내용은 없습니다. 이전 페이지로 돌아가 내용을 줄여 주세요.
problem-unavailable = 지금은 콘솔을 사용할 수 없습니다
    .about = 잠시 후 다시 시도하세요.
problem-unverified = 이메일 인증이 필요합니다
    .about = 이메일을 인증하면 설정을 변경할 수 있습니다.

## Broken rules, by the name of the rule. An attribute is the wording for one field.

invalid-channels-malformed = 영문, 숫자, _ . : + - 로 된 128자 이하의 채널을 쉼표로 구분해 10개까지 입력하세요.
invalid-destination-deleted = 수신처가 삭제되어 다시 보낼 수 없습니다.
invalid-email-malformed = name@example.com 형식의 이메일 주소를 입력하세요.
invalid-email-taken = 이미 등록된 이메일입니다.
invalid-empty = 필수 입력 항목입니다.
    .name = 이름을 입력하세요.
    .url = URL을 입력하세요.
invalid-event-types-malformed = order.paid 같은 이벤트 유형이나 vm.* 같은 접두사를 쉼표로 구분해 256개까지 입력하세요.
invalid-external-id-taken = 다른 팀이 사용 중인 외부 ID입니다.
invalid-limit-reached = 수신처를 더 추가할 수 없습니다. 기존 수신처를 먼저 삭제하세요.
invalid-money-malformed = 통화의 소수 자릿수에 맞춰 1,000.50처럼 입력하세요.
invalid-money-not-whole = 50,000처럼 소수점 없이 입력하세요.
invalid-not-for-sqs = Amazon SQS 수신처에는 적용할 수 없습니다.
invalid-not-for-pull = 가져오기(Pull) 수신처에는 적용할 수 없습니다.
invalid-nul = 보이지 않는 NUL 문자를 지워 주세요.
invalid-other = 입력한 내용을 확인하세요. ({ $message })
invalid-pull-only = 토큰은 가져오기(Pull) 수신처에만 있습니다.
invalid-rate-limit-range = 1에서 100,000 사이의 수를 입력하세요.
invalid-secret-malformed = 이 형식에는 whsec_로 시작하는 시크릿이 필요합니다. 시크릿을 먼저 교체하세요.
invalid-token-scope = 발행 키, 모니터링 키, 가져오기(Pull) 토큰으로는 콘솔에 로그인할 수 없습니다.
invalid-token-unknown = 사용할 수 없는 토큰입니다. 만료되었거나 폐기되지 않았는지 확인하세요.
invalid-too-long = 입력한 내용이 너무 깁니다.
    .description = 1,024자 이내로 입력하세요.
    .name = 이름이 너무 깁니다. 수신처 이름은 64자, 그 밖의 이름은 255자까지 입력할 수 있습니다.
    .url = URL은 2,048자까지 입력할 수 있습니다.
invalid-unreadable = 목록에서 선택하세요.
    .event_id = 이벤트 ID는 영문과 숫자 22자입니다.
    .rate_limit = 정수를 입력하세요.
invalid-url-fragment = URL에서 #과 그 뒷부분을 지워 주세요.
invalid-url-malformed = https://example.com/webhooks 형태의 전체 URL을 입력하세요.
invalid-url-not-discord = Discord URL은 https://discord.com/api/webhooks/ 로 시작해야 합니다.
invalid-url-not-https = https로 시작하는 URL을 입력하세요.
invalid-url-not-msteams = Teams 워크플로에서 URL 전체를 복사하세요. logic.azure.com 또는 powerplatform.com 아래의 주소이며 sig= 가 들어 있습니다.
invalid-url-not-public = 사설 주소로 연결되는 호스트입니다. 인터넷에서 접근할 수 있는 공개 주소를 입력하세요.
invalid-url-not-slack = Slack URL은 https://hooks.slack.com/services/ 로 시작해야 합니다.
invalid-url-not-sqs = 대기열 URL은 https://sqs.eu-west-1.amazonaws.com/123456789012/orders 와 같은 형태입니다.
invalid-url-userinfo = URL에서 user@ 부분을 지워 주세요.
invalid-webhook-only = 채팅 수신처에는 적용할 수 없습니다.

## What came of an attempt

cause-bad_url = HTTP 요청에 쓸 수 없는 URL입니다
cause-blocked = 호스트가 사설 주소여서 보내지 않았습니다
cause-closed = 수신 서버가 응답 없이 연결을 끊었습니다
cause-connect = 수신 서버에 연결하지 못했습니다
cause-connect_timeout = 연결 시간이 초과되었습니다
cause-destination_deleted = 수신처가 삭제되었습니다
cause-discord = Discord에서 삭제되었거나 유효하지 않은 웹훅입니다
cause-dns = 호스트 이름을 찾지 못했습니다
cause-expired = 전송하지 못한 채 만료되었습니다
cause-failed-long = 오랫동안 모든 전송이 실패했습니다
cause-gone = 수신 서버가 410 Gone으로 응답했습니다
cause-no_shared_cipher = 수신 서버가 보안 연결을 거부했습니다. 공통 암호 스위트가 없을 가능성이 큽니다. TLS 1.3을 켜거나, TLS 1.2에서 ECDHE와 AES-GCM 또는 ChaCha20을 켜세요
cause-certificate_refused = 수신 서버가 클라이언트 인증서를 요구하지만, 받아들일 수 있는 인증서가 없었습니다
cause-certificate_expired = 클라이언트 인증서가 만료되었습니다. 유효한 인증서를 등록하세요
cause-no_token = 토큰 URL에서 OAuth2 토큰을 받지 못했습니다
cause-proxy_down = 발신 측 프록시가 동작하지 않습니다. 수신 서버의 문제가 아닙니다
cause-none = 정상 수신 ({ $status })
cause-not_http = 올바른 HTTP 응답이 아닙니다
cause-other = 보내지 못했습니다 ({ $cause })
cause-redirect = 리디렉션({ $status })은 따라가지 않습니다
cause-http_status = 수신 서버가 { $status } 오류로 응답했습니다
cause-timeout = 수신 서버가 제한 시간 안에 응답하지 않았습니다
cause-unusable = 이 이벤트로는 요청을 만들 수 없습니다
cause-acknowledged = 컨슈머가 가져간 뒤 수신을 확인했습니다
cause-unacknowledged = 컨슈머가 가져갔지만 수신을 확인하지 않았습니다
cause-tls = 보안 연결에 실패했습니다. 인증서를 확인하세요
