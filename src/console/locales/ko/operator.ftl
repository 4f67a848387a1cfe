page-accounts = 계정
    .about = 플랫폼에 로그인한 사용자입니다. 콘솔 링크를 만들면 계정이 자동으로 생성됩니다.
page-keys = 키
    .about = 운영 중인 서비스에서 사용할 토큰입니다.
page-overview = 개요
    .about = 대기열과 리더 현황, 문제가 있는 수신처를 확인하세요.
page-teams = 팀
    .about = 고객 목록입니다. 팀을 선택하면 고객과 같은 화면을 볼 수 있습니다.

card-accounts = 전체 계정
card-add-account = 새 계정
card-add-key = 새 키
card-add-team = 새 팀
card-backlog = 대기열
card-keys = 전체 키
card-leaders = 리더
card-teams = 전체 팀
card-worst = 문제가 있는 수신처
    .about = 최근 하루 사이에 시작된 장애를 먼저, 이어서 대기 건수가 많은 순으로 표시합니다.

empty-accounts = 아직 계정이 없습니다
    .about = 플랫폼에서 콘솔 링크를 만들거나 아래에서 계정을 추가하세요.
empty-keys = 아직 키가 없습니다
    .about = 애플리케이션에는 발행 키를, 모니터링 도구에는 모니터링 키를 발급하세요.
empty-leaders = 리더가 없습니다
    .about = 리더가 정해질 때까지 전송이 멈춥니다. 이 상태가 계속되면 로그를 확인하세요.
empty-worst = 문제가 있는 수신처가 없습니다
    .about = 전송이 계속 실패하거나 밀려 있는 수신처는 여기에 표시됩니다.

field-email = 이메일
field-external-id = 외부 ID
    .hint = 선택 사항입니다. 플랫폼에서 사용하는 팀 ID를 입력하세요.
field-find-account = 이메일로 찾기
field-find-team = 이름, ID 또는 외부 ID로 찾기
field-name = 이름
field-scope = 권한
    .hint = 발행 키는 이벤트와 사용량 등록만, 콘솔 키는 콘솔 링크 생성만, 모니터링 키는 상태와 지표 조회만 할 수 있습니다. 조회 키는 시크릿을 제외한 모든 항목을 조회할 수 있습니다. 운영자 키는 제한이 없습니다.
field-verified = 인증됨
    .hint = 인증된 계정만 설정을 변경할 수 있습니다.

scope-console = 콘솔
scope-monitor = 모니터링
scope-operator = 운영자
scope-publish = 발행

action-add-account = 계정 추가
action-add-key = 키 발급
action-add-team = 팀 추가
action-find = 찾기
action-revoke = 폐기

confirm-revoke = “{ $name }” 키를 폐기할까요?
    .about = 이 키를 사용하는 서비스와 이 키로 로그인한 콘솔 세션은 더 이상 동작하지 않습니다.
    .last = 마지막 운영자 키입니다. 새 키를 먼저 발급하지 않으면 Outhook을 다시 시작할 때까지 아무도 관리할 수 없습니다.

done-copy-token = 토큰을 지금 복사해 두세요. 다시 확인할 수 없습니다.
done-revoked = 키를 폐기했습니다.

label-last-spend-check = 최근 예산 점검
label-node = 프로세스
label-none = 없음
label-oldest-due = 가장 오래 밀린 전송
label-partition = 파티션
label-paused = 일시 중지
label-pending = 대기 중인 전송
label-term = 임기 번호
label-this-node = 현재 프로세스
label-unverified = 미인증

time-just-now = 방금
time-ago = { $duration } 전

page-staff = 직원
    .about = 직원 링크로 로그인한 내부 직원입니다.
page-staff-link = 직원으로 계속
card-staff = 세션
empty-staff = 로그인한 직원이 없습니다
    .about = 직원은 자체 로그인에서 발급한 직원 링크로 로그인합니다.
action-end-sessions = 세션 종료
done-staff-ended = { $email } 직원의 세션을 종료했습니다.
staff-viewer = 조회자
staff-support = 고객 지원
staff-operator = 운영자
actor-staff = 직원
scope-read = 조회
field-key-expiry = 만료 시각
    .hint = 비워 두면 폐기할 때까지 사용할 수 있습니다.
field-one-team = 팀
    .hint = ID 또는 외부 ID입니다.
label-expired = 만료됨
label-last-used = 마지막 사용
note-payload-hidden = 현재 역할로는 페이로드와 수신 서버의 응답을 볼 수 없습니다.
problem-staff-role = 현재 직원 역할로는 할 수 없는 작업입니다.
invalid-one-team = 팀을 입력하세요. 현재 역할로는 한 번에 한 팀에만 적용할 수 있습니다.
invalid-in-the-past = 미래의 시각을 선택하거나 비워 두세요.

card-limits = 한도
note-usual-limits = 비워 두면 기본 설정을 따릅니다. 기본 보관 기간은 { $duration }, 수신처는 최대 { $count }개입니다.
field-retain-for = 이벤트 보관 기간
    .hint = 예: 7d, 400d. 기간이 지난 이벤트는 지금부터 영구 삭제됩니다. 대기 중인 전송이 있는 이벤트는 남습니다.
field-max-destinations = 최대 수신처 수
    .hint = 이미 등록된 수신처는 그대로 유지됩니다.
action-save-limits = 한도 저장
done-limits = 한도를 저장했습니다.
invalid-retention-out-of-range = 0보다 길고 100년 이하인 기간을 입력하세요. 예: 90d
invalid-limit-out-of-range = 1에서 1,000 사이의 숫자를 입력하세요.

action-erase = 태그로 삭제
card-erase = 삭제할 이벤트
    .about = 대소문자까지 정확히 같은 태그만 찾습니다. 감사 로그에는 건수만 남고 태그는 남지 않습니다.
confirm-erase =
    { $count ->
        [0] 이 태그가 있는 이벤트가 없습니다.
       *[other] 이 태그가 있는 이벤트 { $count }건을 삭제할까요?
    }
    .about = 전송과 시도 내역도 함께 삭제되며 대기 중인 전송은 보내지 않습니다. 되돌릴 수 없습니다.
    .action = 삭제
done-erased = 이벤트 { $count }건을 삭제했습니다.
invalid-tag-malformed = 태그는 1~128자로 입력하세요.
