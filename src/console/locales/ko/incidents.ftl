# Suspending, bulk actions and the audit log.
page-audit = 감사 로그
    .about = 누가 언제 무엇을 변경했는지 확인하세요.
page-incidents = 장애 대응
    .about = 전송을 잠시 중지하거나 보내면 안 되는 전송을 취소하세요.

card-audit = 변경 내역
card-cancel = 대기 중인 전송 취소
    .about = 기간, 유형, 팀으로 고릅니다. 건수를 먼저 보여 드립니다.
card-recover = 일괄 재전송
    .about = 이 수신처의 전송 내역에 있는 이벤트를 다시 보냅니다. 건수를 먼저 보여 드립니다.
card-replay = 지난 이벤트 보내기
    .about = 저장된 이벤트 중 현재 조건에 맞지만 이 수신처로 보낸 적이 없는 것을 보냅니다. 건수를 먼저 보여 드립니다.
card-suspend = 전송 중지
    .about = 발행은 계속되며 전송은 대기합니다.
card-suspensions = 중지 현황
empty-failed-lately = 오래된 실패만 있습니다
    .about = 이 기간보다 먼저 실패한 전송도 다시 보낼 수 있습니다.
empty-suspensions = 중지된 전송이 없습니다
    .about = 모든 팀의 전송이 진행되고 있습니다.

field-action = 작업
field-actor = 변경한 사람
field-recovery-period = 기간
    .hint = 실패한 전송은 실패한 시각이 기준이며, 대기 중인 전송은 항상 포함됩니다.
field-resume-at = 재개 시각
    .hint = 비워 두면 직접 재개할 때까지 중지합니다.
field-target = 변경 대상의 이름 또는 ID
field-team-id = 팀 ID 또는 외부 ID
field-team = 팀
    .hint = ID 또는 외부 ID입니다. 비워 두면 모든 팀에 적용합니다.
field-types = 이벤트 유형
    .hint = order.paid, vm.*처럼 이름이나 접두사를 입력하세요. 비워 두면 모든 유형이 대상입니다.
label-all-time = 전체 기간
label-changes = 변경 내용
label-created-before = 생성 시각(까지)
label-created-since = 생성 시각(부터)
label-data-age = 경과 시간
label-data-as-of = 데이터 기준 시각
label-every-type = 모든 유형
label-own-period = 직접 지정
label-resumes = 재개 예정

actor-account = 계정
actor-command = 명령
actor-key = 키
actor-system = 자동

action-choose-deliveries = 전송 선택
action-count = 건수 확인
action-resume = 재개
action-suspend = 중지

confirm-cancel =
    { $count ->
        [0] 조건에 맞는 대기 중 전송이 없습니다.
       *[other] 대기 중인 전송 { $count }건을 취소할까요?
    }
    .about = 내역은 보존되며 나중에 재전송할 수 있습니다.
    .action = 전송 취소
confirm-recover =
    { $count ->
        [0] 다시 보낼 전송이 없습니다.
       *[other] { $count }건을 다시 보낼까요?
    }
    .about = 같은 ID로 보냅니다.
    .action = 보내기
confirm-replay =
    { $count ->
        [0] 보낼 지난 이벤트가 없습니다.
       *[other] 지난 이벤트 { $count }건을 보낼까요?
    }
    .about = 발행된 순서대로 대기열에 넣습니다.
    .action = 보내기

done-cancelled =
    { $count ->
        [0] 취소할 전송이 남아 있지 않습니다.
       *[other] { $count }건을 취소했습니다.
    }
done-replayed =
    { $count ->
        [0] 보낼 이벤트가 남아 있지 않습니다.
       *[other] 지난 이벤트 { $count }건을 보내고 있습니다.
    }
done-resumed = 중지를 해제했습니다.
done-suspended = 전송을 중지했습니다.
note-count-again = 조건이 바뀌었습니다. 건수를 다시 확인하세요.
note-count-grown = 확인한 뒤 건수가 늘어 실행하지 않았습니다. 새 건수를 확인하세요.
note-in-order = 순서 키가 같은 이전 이벤트가 있으면 그 뒤에 전송됩니다.
note-recover-cancelled = 운영자가 취소한 전송은 제외됩니다.
note-recover-delivered = 성공한 전송은 수신 서버가 한 번 더 받게 되며, 중복으로 보고 버릴 수도 있습니다.
note-replay-cancelled = 이벤트 { $count }건은 이 수신처로의 전송이 취소되었습니다. 일괄 재전송으로 보낼 수 있습니다.
note-replay-delivered = 이벤트 { $count }건은 이미 전송에 성공했습니다. 일괄 재전송으로 다시 보낼 수 있습니다.
note-replay-none = 이 수신처의 이벤트 유형, 채널, 필터에 맞는 이벤트가 없습니다. 삭제되었거나 운영자가 취소했거나 스키마에 맞지 않는 이벤트는 제외됩니다.
note-replay-undelivered = 이벤트 { $count }건은 전송에 실패했거나 대기 중입니다. 일괄 재전송으로 보낼 수 있습니다.
note-replay-untaken = 이 수신처는 { $types } 유형을 받지 않습니다. 먼저 수신처의 이벤트 유형을 바꾸세요.
note-still-waiting = “{ $name }” 수신처로 보낼 { $count }건이 아직 재시도를 기다립니다
note-restored = 복원된 데이터베이스이므로 아무것도 전송하지 않습니다
    .about = 백업 이후에 했던 삭제, 취소, 폐기를 다시 한 뒤 전송을 재개하세요. 그동안 전송은 만료되지 않습니다.
note-suspended = 전송이 중지되었습니다
    .about = 이벤트는 보관되며, 만료되지 않았다면 재개된 뒤에 전송됩니다.
