### Each line of a longer string is one paragraph or one list item. Text between backticks is set as code.

guide-slack = Slack
    .steps =
        `api.slack.com/apps`에서 워크스페이스에 앱을 만듭니다.
        “Incoming Webhooks” 메뉴에서 기능을 켭니다.
        “Add New Webhook to Workspace”를 누르고 채널을 선택합니다.
        웹훅 URL을 복사해 { $brand }에 Slack 수신처로 추가합니다.

guide-discord = Discord
    .steps =
        채널에서 “채널 편집”(Edit Channel)을 엽니다. 해당 채널의 웹후크 관리 권한이 필요합니다.
        “연동”(Integrations)의 “웹후크”(Webhooks)에서 새 웹후크를 만듭니다.
        “웹후크 URL 복사”(Copy Webhook URL)를 누른 뒤 { $brand }에 Discord 수신처로 추가합니다.

guide-msteams = Microsoft Teams
    .steps =
        채널 메뉴에서 “워크플로”를 엽니다.
        웹훅 알림을 채널로 보내는 템플릿을 골라 저장합니다.
        워크플로 URL을 복사해 { $brand }에 Microsoft Teams 수신처로 추가합니다.

guide-private = URL만 알면 누구나 채널에 메시지를 보낼 수 있으므로 외부에 공개하지 마세요. 유출되었다면 해당 웹훅을 삭제하고 새로 추가하세요.

guide-webhook = 자체 서버
    .body = { $brand }에서는 공개된 https URL로 각 이벤트를 JSON `POST` 요청에 담아 보냅니다. 리디렉션은 실패로 처리되므로 최종 URL을 등록하세요. 수신처마다 다음 형식 중 하나를 사용합니다.
    .standard = `standard` 형식은 Standard Webhooks 규격을 따르므로 공식 라이브러리로도 검증할 수 있습니다. 서명은 `id.timestamp.body`의 HMAC-SHA256 값을 base64로 인코딩한 것이며, 키는 시크릿에서 `whsec_` 뒷부분을 base64 디코딩한 값입니다. `svix` 형식은 서명 방식이 같고 본문에 `data`만 담깁니다.
    .nn = `nn` 형식의 서명은 `timestamp.body`의 HMAC-SHA256 값을 16진수로 나타낸 것입니다. 키는 `whsec_`를 포함한 시크릿 문자열 그대로이며 디코딩하지 않습니다. `{ $prefix }-Event`와 `{ $prefix }-Delivery-Id` 헤더는 서명 대상이 아니므로 유형은 본문에서 읽고, ID는 형식을 확인한 뒤 사용하세요. 본문에 팀 정보가 없으므로 어느 팀의 이벤트인지는 시크릿으로 구분합니다.
    .key-pairs = Ed25519 키 쌍을 쓰는 수신처는 수신처 페이지의 `whpk_` 공개 키로 검증합니다. `standard` 형식은 `endpoint_id.id.timestamp.body`의 SHA-256 값에 `v2a`로 서명하며, 엔드포인트 ID는 요청이 아닌 수신처 페이지에서 가져와야 합니다. 공식 라이브러리의 `WebhookAsymmetric(endpoint_id, [public_key]).verify(body, headers)` 호출로 검증할 수 있습니다. Python에서는 `standardwebhooks[asymmetric]`을, JavaScript에서는 `standardwebhooks`를 설치하며, JavaScript에서는 호출 앞에 `new`를 붙입니다. 아래 예제 코드는 공유 시크릿용입니다. `svix` 형식은 `id.timestamp.body` 자체에 `v1a`로 서명합니다.

guide-format = 이 팀의 형식
    .body = { $brand }에서는 수신처에 다른 형식이 지정되지 않은 한 이 팀의 이벤트를 아래와 같이 보냅니다. 각 자리표시자에는 이벤트나 전송 시도의 값이 들어갑니다. 본문에는 JSON 값으로 들어가고, 헤더에서는 출력 가능한 ASCII 외의 문자가 퍼센트 인코딩됩니다.
    .signed = 서명 대상
    .digest = 다이제스트
    .signature = 서명 표기
    .separator = 서명 구분자
    .key-text = 키는 접두사를 포함한 시크릿 문자열 그대로이며 디코딩하지 않습니다.
    .key-base64 = 키는 시크릿을 base64 디코딩한 값입니다. 앞에 `whsec_`가 있으면 빼고 디코딩합니다.
    .key-hex = 키는 시크릿을 16진수로 디코딩한 값입니다.
    .several = 시크릿을 교체하는 동안에는 서명이 여러 개 전송됩니다. 하나만 일치하면 됩니다.
    .one = 요청에 서명이 하나만 들어가므로 새 시크릿이 즉시 적용됩니다.
    .timeless = 전송 시각은 서명 대상이 아니므로 오래된 요청과 새 요청을 구분할 수 없습니다.
    .nameless = 요청에 ID가 없습니다. 중복 이벤트는 데이터로 구분하세요.
    .also-standard = 같은 본문과 키로 서명한 Standard Webhooks 헤더 세 개도 함께 전송되므로 언제든 공식 라이브러리로 옮길 수 있습니다.
    .unknowable = 다음 서명 대상 값이 요청에 없어 요청만으로는 검증할 수 없습니다. 값을 얻는 방법은 { $brand }에 문의하세요:
    .receiver = 표준 라이브러리만으로 만든 이 형식의 수신 서버입니다. https 프록시 뒤에서 8080 포트로 요청을 받아 모든 이벤트를 폴더에 저장합니다. 다음 환경 변수를 설정하세요:

guide-verify = 요청 검증
    .steps =
        본문은 받은 바이트 그대로 검증하세요. JSON을 파싱했다가 다시 직렬화하면 서명이 달라집니다.
        서명은 상수 시간 비교 함수로 비교하세요.
        서버 시계를 동기화하고, 5분 넘게 차이 나는 타임스탬프는 거부하세요. 이 허용 범위는 수신 측에서 정하는 값이며 전송 만료 시간이 아닙니다. 재시도할 때마다 새로 서명합니다.
        시크릿은 소스 코드에 넣지 말고 환경 변수나 시크릿 저장소에 보관하세요.
        예상한 팀과 이벤트 유형이 맞는지 확인하세요.
        같은 이벤트가 두 번 도착할 수 있습니다. 이미 저장한 `webhook-id` 또는 `{ $prefix }-Delivery-Id`는 건너뛰세요.
        이벤트를 저장한 뒤 { $timeout }(수신처에 제한 시간을 따로 정했다면 그 시간) 안에 2xx로 응답하고, 오래 걸리는 작업은 그다음에 처리하세요.

guide-code = 예제 코드
    .body = 표준 라이브러리만으로 만든 수신 서버입니다. https 프록시 뒤에서 8080 포트로 요청을 받아 모든 이벤트를 폴더에 저장합니다. 저장하는 부분은 사용 중인 데이터베이스로 바꾸세요. 세 가지 형식을 모두 받을 수 있으며, `TEAM_ID`를 설정하면 `standard` 형식에서 팀도 확인합니다.
    .language = 언어
    .team = 이 팀의 TEAM_ID

guide-retries = 재시도
    .rules =
        2xx 응답은 모두 성공입니다. 그 밖의 상태 코드, 시간 초과, 네트워크 오류는 같은 ID로 재시도합니다.
        기본값인 지수 백오프 방식은 { $base } 뒤에 재시도하고, 이후 최대 { $cap }까지 간격을 두 배씩 늘립니다.
        `nn` 형식의 기본값인 단계별 방식은 { $steps }초 간격으로 재시도해 총 { $tries }번 시도합니다.
        간격을 직접 지정한 수신처에는 각 간격 뒤에 한 번씩 재시도하고, 그 뒤에는 중단합니다.
        `Retry-After` 헤더와 함께 429로 응답하면 그 시간(최대 1시간) 동안 해당 수신처로 아무것도 보내지 않습니다.
        이벤트가 생성되고 { $expiry } 뒤에는 전송을 중단합니다. 그 뒤에도 전송 내역에서 직접 재전송할 수 있습니다.
        순서 보장을 켜지 않은 수신처에는 도착 순서가 보장되지 않습니다. `timestamp`(`nn` 형식은 `occurred_at`) 값을 문자열이 아닌 시각으로 비교해 정렬하세요.
    .own-waits = “{ $name }”의 재시도 간격: { $waits }
    .own-timeout = “{ $name }”의 제한 시간: { $timeout }

guide-notices = 장애 알림
    .body =
        다른 수신처가 계속 실패하거나, 복구되거나, 비활성화되면 알림을 받을 수 있습니다. 예를 들어 웹훅이 멈췄을 때 Slack으로 알림을 받습니다. 알림을 받을 수신처의 설정에서 선택하세요.
        이벤트 유형은 `outhook.destination.failing`, `outhook.destination.recovered`, `outhook.destination.disabled`이며 접두사로는 받을 수 없습니다. 알림 전송이 실패해도 그에 대한 알림은 보내지 않습니다.

guide-order = 순서 보장
    .body =
        순서 보장을 켠 수신처는 순서 키가 같은 이벤트(예: 한 주문의 이벤트)를 발행된 순서대로 하나씩 받습니다. 순서 키는 { $brand }에서 지정하며, 키가 없는 이벤트는 모두 같은 키로 취급합니다.
        앞선 이벤트의 전송이 성공하거나 중단되어야 다음 이벤트를 보냅니다. 계속 실패하는 이벤트가 있으면 그 키의 이벤트만 밀리므로, 필요 없는 이벤트에도 2xx로 응답하세요.
        같은 이벤트가 다음 이벤트보다 늦게 한 번 더 도착할 수도 있습니다. 이미 저장한 ID를 건너뛰면 나머지는 순서대로입니다.

guide-channels = 채널
    .body =
        { $brand }에서는 이벤트에 채널(예: 프로젝트별 채널)을 지정할 수 있습니다. 채널을 지정한 수신처는 그중 하나에 속한 이벤트만 받고, 지정하지 않은 수신처는 모든 이벤트를 받습니다.
        이벤트 유형을 함께 지정하면 두 조건에 모두 맞는 이벤트만 받습니다. 변경한 설정은 그 뒤에 발행되는 이벤트부터 적용됩니다.

guide-pull = 가져오기(pull)
    .body = 방화벽 안이나 개발용 PC처럼 공개 URL이 없는 곳에서는 pull 수신처를 추가하고 이벤트를 직접 가져오세요. 토큰은 한 번만 표시되며 아래 두 요청에만 쓸 수 있습니다.
    .rules =
        각 항목의 `headers`와 `body`는 웹훅으로 받는 것과 같으므로 같은 방법으로 검증하세요.
        이벤트를 저장한 뒤 항목의 `id`로 수신 확인(ack)을 보내세요. 보내지 않으면 `hide_for`(기본 `30s`, 최대 `1h`)가 지난 뒤 다시 전달됩니다.
        가져올 항목이 없으면 `wait`(최대 `30s`) 동안 기다립니다. 한 번에 `limit`개(기본 50, 최대 250)까지 받습니다.
        여러 컨슈머가 동시에 가져올 수 있으며, 같은 항목을 둘이 동시에 갖는 일은 없습니다.
        수신 확인이 없는 이벤트는 생성되고 { $expiry } 뒤에 전달을 중단합니다.
    .forward = `outhook` 명령을 쓰면 이 과정이 자동으로 처리됩니다. 각 항목을 로컬 서버로 보내고, 2xx 응답을 받으면 수신 확인을 보냅니다.

guide-moving = 기존 사용 금액 웹훅에서 이전하기
    .steps =
        기존 웹훅은 같은 URL의 “Spend alerts” 수신처로 옮겨졌습니다. 이벤트 유형을 지정하지 않으면 모든 이벤트를 받습니다.
        기존의 단일 계층 페이로드와 서명 헤더는 더 이상 보내지 않습니다. `standard` 형식으로 검증하세요.
        키는 그대로입니다. 시크릿을 입력하는 곳에는 `whsec_` 뒤에 기존 시크릿의 base64 값을 붙여 쓰거나, 시크릿을 교체해 새로 발급받으세요.
        `billing.spend.threshold_reached` 유형을 확인하고 `data`에서 `threshold`, `spend_minor`, `budget_minor`를 읽으세요. 금액은 통화의 최소 단위이며 소수 자릿수는 `currency_minor_digits`에 담겨 있습니다.
