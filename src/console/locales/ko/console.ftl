## Navigation

nav-all-teams = 전체 팀
nav-contents = 목차
nav-language = 한국어
nav-operator = 운영자
nav-return = { $brand } 서비스로 돌아가기
nav-sections = 메뉴
nav-signed-in-as = { $who } 계정으로 로그인 중
nav-skip = 본문 바로가기
nav-switch-team = 팀 전환

## Pages

page-billing = 결제
    .about = 이번 결제 주기의 사용 금액을 확인하고, 예산과 알림 받을 곳을 설정하세요.
page-catalogue = 이벤트 유형
    .about = 받을 수 있는 이벤트입니다. 유형을 선택하면 필드와 예시를 볼 수 있습니다.
page-deliveries = 전송 내역
    .about = 수신처로 보낸 모든 이벤트와 그 결과입니다.
page-events = 이벤트
    .about = 팀에 발행된 모든 이벤트와 전송된 곳을 확인하세요.
page-guide = 연동 가이드
    .about = Slack, Discord 또는 자체 서버에서 이벤트를 받는 방법을 안내합니다.
page-frame-blocked = 로그인을 유지할 수 없습니다
    .about = 이 페이지에 쿠키 또는 JavaScript를 허용한 뒤 새로고침하세요.
page-link = { $team } 팀으로 이동
    .about = { $email } 계정으로 로그인합니다.
    .replaces = 이 브라우저에 로그인된 { $who } 계정은 로그아웃됩니다.
page-sign-in = 로그인
    .about = { $brand } 계정에서 콘솔을 열거나 토큰을 붙여 넣으세요.
page-webhooks = 웹훅
    .about = 이벤트가 발생하는 즉시 서버나 메신저로 받아 보세요.

## Cards

card-add-destination = 새 수신처
card-attempts = 전송 시도
card-budget = 예산
card-deliveries = 전체 내역
card-destinations = 웹훅 수신처
card-event-deliveries = 전송 내역
card-events = 전체 이벤트
card-failed = 실패한 전송
    .about = 직접 재전송하지 않으면 다시 보내지 않습니다.
card-history = 최근 14일
card-key-pair = 서명 키
    .about = 수신 서버에서는 공개 키로 검증합니다. 개인 키는 누구에게도 표시되지 않습니다.
card-payload = 페이로드
card-settings = 설정
card-signing = 서명 시크릿
    .about = 시크릿은 발급할 때만 표시됩니다. 지문은 시크릿의 SHA-256 값 앞부분입니다.
card-spend = 이번 결제 주기
card-summary = 요약

empty-attempts = 아직 전송을 시도하지 않았습니다
    .about = 전송을 시도할 때마다 수신 서버의 응답과 함께 여기에 표시됩니다.
empty-deliveries = 아직 전송 내역이 없습니다
    .about = 수신처로 이벤트를 보내면 여기에 표시됩니다.
empty-destinations = 아직 수신처가 없습니다
    .about = 서버 URL이나 Slack, Discord 채널을 추가하면 이벤트를 받을 수 있습니다.
empty-events = 아직 이벤트가 없습니다
    .about = 팀에 이벤트가 발행되면 여기에 표시됩니다.
empty-failed = 실패한 전송이 없습니다
    .about = 재시도를 모두 마치고도 실패한 전송은 여기에서 다시 보낼 수 있습니다.
empty-matches = 일치하는 항목이 없습니다
    .about = 조건을 줄이거나 입력한 내용을 확인해 보세요.
empty-page = 이 페이지에는 항목이 없습니다
    .about = 목록이 앞 페이지에서 끝났거나 주소가 잘못되었습니다.
empty-recipients = 일치하는 수신처 없음
    .about = 발행 당시 이 유형과 채널을 받는 수신처가 없었습니다. 수신처 페이지에서 지난 이벤트를 보낼 수 있습니다.
empty-so-far = 아직 일치하는 항목이 없습니다
    .about = 목록이 길어 한 페이지에서는 일부만 검색합니다. 다음 페이지에서 이어서 검색하세요.
empty-spend = 아직 사용 금액이 없습니다
    .about = 예산을 설정하면 이번 결제 주기의 사용 금액과 비교할 수 있습니다.

## Fields

field-budget = 결제 주기별 예산
    .hint = 50%, 75%, 100%에 도달하면 알려 드립니다. 비워 두면 예산을 설정하지 않습니다.
field-channel = 채널
field-channels = 채널
    .hint = project-7, eu처럼 입력한 채널의 이벤트만 받습니다. 비워 두면 모든 이벤트를 받습니다.
field-chat-url = 새 URL
    .hint = 비워 두면 현재 URL을 유지합니다.
field-description = 설명
field-destination-name = 이름
field-disabled = 이 수신처 비활성화
    .hint = 다시 활성화하거나 만료될 때까지 전송이 대기합니다.
field-event-types = 이벤트 유형
    .hint = order.paid, vm.*처럼 이름이나 접두사를 입력하세요. 비워 두면 모든 이벤트를 받습니다.
field-find-delivery = ID, 중복 방지 키, 유형
field-find-event = ID 또는 중복 방지 키
field-format = 형식
field-key-type = 서명 키
    .hint = 키 쌍을 쓰면 수신 서버에는 공개 키만 두면 됩니다. Standard Webhooks와 Svix 호환 형식에서 쓸 수 있습니다.
field-kind = 종류
field-new-format = 앞으로 사용할 형식
    .hint = 형식을 바꾸면 새 시크릿이 즉시 적용됩니다.
field-ordered = 순서대로 전송
    .hint = 관련된 이벤트를 하나씩 차례로 보냅니다. 앞선 이벤트가 계속 실패하면 뒤의 이벤트도 대기합니다.
field-other-types = 접두사 및 기타 유형
    .hint = vm.*처럼 입력하세요. 아무것도 선택하거나 입력하지 않으면 모든 이벤트를 받습니다.
field-overlap = 현재 시크릿 유지 기간
    .hint = 이 기간에는 현재 시크릿의 서명도 함께 보내므로 여유 있게 수신 서버를 업데이트할 수 있습니다.
field-pause = 100% 도달 시 일시 중지
    .hint = 예산에 도달하면 서비스 사용이 일시 중지됩니다. 웹훅은 계속 전송됩니다.
field-notices = 다른 수신처에 대한 알림
    .hint = 알림도 이벤트 유형입니다. 알림만 선택하면 다른 이벤트는 받지 않습니다.
    .failing = 계속 실패할 때
    .recovered = 복구되었을 때
    .disabled = 비활성화되었을 때
field-period = 기간
field-rate-limit = 전송 속도 제한
    .hint = 초당 요청 수입니다. 비워 두면 제한하지 않으며, Teams에는 12초에 한 건씩 보냅니다.
field-recover = 일괄 재전송할 수신처
field-retry = 재시도 방식
field-since = 시작
field-tag = 태그
field-timeout = 제한 시간
    .hint = 요청 하나에 허용하는 시간입니다(예: 5s). 비워 두면 기본값을 사용합니다.
field-waits = 재시도 간격
    .hint = 각 재시도 전에 기다릴 시간을 1m, 30m, 4h처럼 쉼표로 구분해 입력하세요.
field-token = 토큰
    .hint = 액세스 토큰 또는 운영자 토큰을 입력하세요.
field-type = 이벤트 유형
field-until = 끝
field-url = URL

kind-discord = Discord
    .hint = https://discord.com/api/webhooks/ 로 시작하는 채널 웹훅 URL을 붙여 넣으세요. 저장한 뒤에는 가려서 표시됩니다.
kind-eventbridge = Amazon EventBridge
    .hint = https://events.eu-west-1.amazonaws.com 과 같은 엔드포인트와 버스, events:PutEvents 권한이 있는 인증 정보를 입력하세요.
kind-kinesis = Amazon Kinesis
    .hint = https://kinesis.eu-west-1.amazonaws.com 과 같은 엔드포인트와 스트림, kinesis:PutRecord 권한이 있는 인증 정보를 입력하세요.
kind-msteams = Microsoft Teams
    .hint = 웹훅으로 받은 카드를 채널에 게시하는 워크플로의 URL 전체를 붙여 넣으세요. 저장한 뒤에는 가려서 표시됩니다.
kind-pull = 가져오기(Pull)
    .hint = 서버가 토큰으로 이벤트를 직접 가져가므로 공개 주소가 필요 없습니다.
kind-s3 = Amazon S3
    .hint = https://orders.s3.eu-west-1.amazonaws.com/events 처럼 버킷 URL(접두사는 선택)과 s3:PutObject 권한이 있는 인증 정보를 입력하세요.
kind-slack = Slack
    .hint = https://hooks.slack.com/services/ 로 시작하는 수신 웹훅 URL을 붙여 넣으세요. 저장한 뒤에는 가려서 표시됩니다.
kind-sqs = Amazon SQS
    .hint = 대기열 URL과, sqs:SendMessage 권한이 있는 인증 정보를 입력하세요.
kind-webhook = 웹훅
    .hint = 이 https URL로 서명된 JSON을 보냅니다. 리디렉션은 따라가지 않으므로 최종 주소를 입력하세요.

format-nn = nn (타임스탬프와 16진수 서명)
format-standard = Standard Webhooks
format-svix = Svix 호환
key-ed25519 = 키 쌍 (Ed25519)
key-hmac = 공유 시크릿 (HMAC)

retry-default = 형식의 기본값
retry-exponential = 지수 백오프
retry-own = 간격 직접 지정
retry-stepped = 단계별

## Actions, and what they leave behind

action-add-destination = 수신처 추가
action-cancel = 취소
action-cancel-delivery = 전송 취소
action-continue = 계속
action-copied = 복사됨
action-copy = 복사
action-delete = 삭제
action-dismiss = 닫기
action-filter = 조회
action-home = 콘솔로 이동
action-more-options = 형식, 이벤트 유형 및 기타 설정
action-newer = 이전 페이지
action-newest = 첫 페이지
action-older = 다음 페이지
action-platform-login = { $brand } 계정으로 로그인
action-read-guide = 가이드 보기
action-recover = 일괄 재전송
action-replace-token = 토큰 교체
action-retry = 재전송
action-rotate = 시크릿 교체
action-routing-options = 채널, 설명 및 순서
action-save = 변경 사항 저장
action-save-budget = 예산 저장
action-see-all = 실패한 전송 모두 보기
action-see-deliveries = 전송 내역 보기
action-send-again = 다시 보내기
action-send-example = 예시 전송
action-show-exchange = 요청과 응답
action-sign-in = 로그인
action-sign-out = 로그아웃
action-test = 테스트 전송
action-test-with-example = 이벤트 유형의 예시로 테스트

confirm-delete = “{ $name }” 수신처를 삭제할까요?
    .about = 이벤트 전송이 즉시 중단되고 대기 중인 전송은 실패 처리됩니다. 삭제하면 되돌릴 수 없습니다.
confirm-replace-token = 토큰을 교체할까요?
    .about = 현재 토큰은 즉시 사용할 수 없게 됩니다. 새 토큰으로 가져갈 때까지 이벤트는 대기합니다.
confirm-rotate = 서명 시크릿을 교체할까요?
    .again = 이전 시크릿은 각각 만료될 때까지 계속 서명에 쓰입니다.
    .nn = 이 형식은 서명을 하나만 담을 수 있어 새 시크릿이 즉시 적용됩니다.

done-added = “{ $name }” 항목을 추가했습니다.
done-budget = 예산을 저장했습니다.
done-no-budget = 이제 설정된 예산이 없습니다.
    .about = 예산이 없으면 사용 금액 알림과 일시 중지가 적용되지 않습니다.
done-copy-pull-token = 이벤트를 가져올 때 쓰는 토큰을 지금 복사해 두세요. 다시 확인할 수 없습니다.
done-copy-public-key = 이 공개 키를 수신 서버에 등록하세요. 비밀 값이 아니며 수신처 페이지에서 언제든 확인할 수 있습니다.
done-copy-secret = 서명 시크릿을 지금 복사해 두세요. 다시 확인할 수 없습니다.
done-deleted = 수신처를 삭제했습니다.
done-recovered =
    { $count ->
        [0] 다시 보낼 전송이 없습니다.
       *[other] { $count }건을 다시 보내고 있습니다.
    }
done-retried = 다시 보내고 있습니다. 새로고침하면 결과를 확인할 수 있습니다.
done-rotated = 시크릿을 교체했습니다.
done-saved = 변경 사항을 저장했습니다.
done-test-delivered = 테스트 전송에 성공했습니다.
done-test-failed = 테스트 전송에 실패했습니다.
done-test-waits = 테스트를 준비했습니다. 다음 가져오기(Pull) 때 전달됩니다.
done-token-replaced = 토큰을 교체했습니다.

note-budget-cleared = 기존 예산({ $budget })이 해제되었습니다
    .about = 요금제의 통화가 바뀌었습니다. 새 예산을 저장할 때까지 사용 금액 알림과 일시 중지가 적용되지 않습니다.
note-credit = 트래픽과 컴퓨팅 요금에서 요금제의 월 크레딧({ $credit })을 뺀 금액입니다.
note-misses = 이 수신처는 비활성화되어 새 이벤트를 받지 못합니다.
    .about = 그동안의 이벤트는 대기하지 않습니다. 다시 활성화한 뒤 필요한 지난 이벤트를 보낼 수 있습니다.
note-disabled = 이 수신처는 자동으로 비활성화되었습니다. 문제를 해결한 뒤 설정에서 다시 활성화하세요.
note-failing = “{ $name }” 수신처로 보내는 전송이 실패하고 있습니다
note-future-usage = 합계와 차트에는 오늘 이후 날짜의 사용량도 포함되어 있습니다.
note-next-plan = { $day }부터 새 요금제가 적용됩니다
note-next-plan-clears = 통화가 달라 그때 예산이 해제됩니다. 새 요금제가 시작되면 예산을 다시 저장하세요.
note-next-plan-not-billed = 그때부터 이 팀은 사용량 과금 대상이 아닙니다.
note-next-plan-terms = 통화는 { $currency }, 결제 주기 시작일은 매월 { $start }일, 월 크레딧은 { $credit }입니다.
note-period-end = 이번 결제 주기는 { $day }(UTC)까지입니다.
note-not-billed = 사용량 과금 대상이 아닌 팀이므로 예산을 설정해도 알림이나 일시 중지가 적용되지 않습니다.
note-paused = 서비스 사용이 일시 중지되었습니다
    .about = 사용 금액이 예산에 도달했습니다. 결제 메뉴에서 예산을 늘리거나 일시 중지 설정을 끄면 다시 사용할 수 있습니다.
note-still-signed-in = 이 브라우저는 아직 다음에 로그인되어 있습니다.
note-stopped = “{ $name }” 수신처로 전송하지 않고 있습니다
note-unknown-type = “{ $name }” 수신처에 이벤트 유형 목록에 없는 유형이 있습니다
    .nearest = { $nearest } 유형이 아닌지 확인하세요.
note-waits = { $count }건을 대기열에 넣었지만 바로 보내지는 않습니다
    .disabled = 수신처가 비활성 상태입니다. 다시 활성화하거나 만료될 때까지 전송이 대기합니다.
    .held = 수신 서버가 429로 대기를 요청했습니다. 대기가 끝나면 전송합니다.
    .consumer = 이 수신처로는 직접 보내지 않습니다. 컨슈머가 가져갈 때까지 대기합니다.
    .order = 순서 키가 같은 이전 이벤트를 기다립니다. 그 전송을 먼저 재전송하거나 취소하세요.
    .proxy = 발신 측 프록시가 중단되었거나 과부하 상태입니다. 복구되면 전송됩니다.
    .suspended = 전송이 중지된 상태입니다. 재개되면 전송합니다.
note-wrong-kind = “{ $name }” 수신처는 { $service } URL을 쓰지만 종류가 웹훅입니다
    .about = { $service }에는 전용 형식의 메시지를 보내야 합니다. 이 수신처를 삭제한 뒤 종류에서 { $service } 항목을 선택해 다시 추가하세요.

## Labels and states

label-actions = 작업
label-all = 전체
label-attempts = 시도 횟수
label-budget-used = 사용률
label-cause = 기록된 원인
label-created = 생성 일시
label-cut-response = 응답(처음 4KiB만 표시)
label-dedupe-key = 중복 방지 키
label-deleted-destination = 삭제된 수신처
label-delivery-id = 전송 ID
label-destination = 수신처
label-event = 이벤트
label-event-id = 이벤트 ID
label-failing-since = 실패 시작
label-endpoint-id = 엔드포인트 ID
label-fingerprint = 시크릿 지문
label-gives-up = 전송 중단 예정
label-held-until = 보류 종료
label-id = ID
label-last-error = 최근 오류
label-latest = 최근 결과
label-metadata = 메타데이터
label-next-attempt = 다음 시도
label-no-overlap = 유지하지 않음
label-not-set = 미설정
label-old-fingerprint = 이전 시크릿 지문
label-old-until = 이전 시크릿 만료
label-old-public-key = 이전 공개 키
label-public-key = 공개 키
label-ordering-key = 순서 키
label-request-body = 요청 본문
label-request-headers = 요청 헤더
label-response-body = 응답
label-response-headers = 응답 헤더
label-curl = 이 요청의 curl 명령
label-withheld = (표시하지 않음)
note-compressed = 응답이 { $method } 방식으로 압축되어 있어 표시할 수 없습니다.
note-curl-signed = 서명은 처음 보낸 그대로이므로, 시각을 확인하는 수신 서버는 몇 분이 지나면 거부합니다.
note-curl-unsigned = 이 시도에는 기록된 헤더가 없어 명령에 서명과 인증 정보가 들어 있지 않습니다.
note-curl-variables = 비밀일 수 있는 값은 뺐습니다. 필요하면 다음 셸 변수에 넣으세요:
label-signed-timestamp = 서명한 타임스탬프
label-spend = 사용 금액
label-status = 상태
label-success = 성공률
label-tags = 태그
label-time-of-day = { $field }: 시간(선택 사항)
label-updated = 최근 변경
label-used = { $limit }개 중 { $count }개
label-waiting = 대기 사유

health-active = 정상
health-disabled = 비활성
health-failing = 실패 중
health-held = 보류 중
health-suspended = 전송 중지됨
health-untried = 새 URL로 시도 전

status-cancelled = 취소됨
status-delivered = 성공
status-failed = 실패
status-pending = 대기 중

waiting-acknowledgement = 컨슈머의 수신 확인 대기
waiting-backoff = 재시도 예정
waiting-capacity = 전송 순서 대기
waiting-consumer = 컨슈머가 가져가기를 대기
waiting-disabled = 수신처 비활성화
waiting-order = 순서 키가 같은 이전 이벤트 대기
waiting-proxy = 발신 측 프록시의 중단 또는 과부하
waiting-rate_limit = 수신처의 전송 속도 제한
waiting-retry_after = 수신 서버의 대기 요청(429)
waiting-suspended = 전송 재개 대기

chart-day = { $day }: 성공 { $delivered }건, 대기 { $pending }건, 실패 { $failed }건, 취소 { $cancelled }건
chart-outcomes = 일별 전송 결과
chart-spend = 이번 결제 주기의 누적 사용 금액, 현재 { $spend }

## Times

time-day = { $month }월 { $day }일
time-days = { $count }일
time-hours = { $count }시간
time-last = 최근 { $duration }
time-milliseconds = { $count }ms
time-minutes = { $count }분
time-seconds = { $count }초

## Outhook's own event types

builtin-billing-spend-threshold_reached = 이번 결제 주기의 사용 금액이 예산의 50%, 75% 또는 100%에 도달했습니다. 금액은 통화의 최소 단위입니다.
builtin-outhook-delivery-failed = 팀의 수신처로 보낸 전송이 최종 실패했습니다.
builtin-outhook-destination-disabled = 팀의 수신처가 자동으로 비활성화되었습니다.
builtin-outhook-destination-failing = 팀의 수신처로 보내는 전송이 계속 실패하고 있습니다.
builtin-outhook-destination-recovered = 실패하던 수신처로 다시 전송에 성공했습니다.
builtin-outhook-team-paused = 일시 중지를 설정한 팀이 예산에 도달했습니다. sequence가 가장 큰 이벤트가 최신입니다.
builtin-outhook-team-resumed = 팀의 일시 중지가 해제되었습니다. sequence가 가장 큰 이벤트가 최신입니다.
builtin-outhook-test = 이 수신처로 보낸 테스트 이벤트입니다.
