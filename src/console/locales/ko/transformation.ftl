# A destination's script.
card-transformation = 변환
    .about = 요청에 서명하고 보내기 전에 JavaScript로 내용을 바꿉니다.
field-transformation = 스크립트
    .hint = handler(webhook)에서 payload, headers, method, url의 경로를 바꾸거나 rawPayload 또는 cancel을 설정한 뒤 webhook을 반환하세요. 스크립트는 이 수신처를 변경할 수 있는 사람만 볼 수 있습니다.
field-preview-event = 미리 볼 이벤트
label-test-event = 테스트 이벤트
label-preview = 전송될 요청 (서명 전)
action-add-transformation = 스크립트 추가
action-show-transformation = 스크립트 보기
action-preview = 미리 보기
action-save-transformation = 스크립트 저장
action-remove-transformation = 스크립트 삭제
done-transformation-removed = 스크립트를 삭제했습니다. 이제 요청을 그대로 보냅니다.
note-transformation-hidden = 이 수신처에는 스크립트가 있습니다. 수신처를 변경할 수 있는 사람만 볼 수 있습니다.
note-preview-cancelled = 전송이 취소되어 아무것도 보내지 않습니다.
note-transformations-off = 스크립트 기능이 꺼져 있습니다
    .about = 스크립트가 남아 있는 동안 모든 전송이 실패합니다. 이벤트를 그대로 받으려면 스크립트를 삭제하세요.
