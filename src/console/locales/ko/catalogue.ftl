# The catalogue, and the page of one event type.
card-example = 예시
card-fields = 필드
card-schema = 스키마
field-find-type = 이름 또는 설명

schema-any = 모든 타입
schema-cut = 표에는 필드를 최대 { $fields }개, { $levels }단계까지만 표시하므로 일부가 생략되었습니다. 전체 내용은 아래 스키마에서 확인하세요.
schema-deprecated = 지원 중단 예정
schema-enforced = 스키마 검증
    .about = 이 유형의 이벤트는 스키마로 검증합니다. 스키마에 맞지 않는 이벤트는 전송하지 않습니다.
schema-field = 필드
schema-more-values = 외 { $count }개
schema-option = 형태 { $number }/{ $count }
schema-required = 필수
schema-rest = 나머지는 스키마에서 보기
schema-rules = 추가 규칙은 스키마에서 보기
schema-same = 필드 구성이 같은 항목:
schema-type = 타입
schema-unreadable = 이 스키마는 표로 표시할 수 없습니다. 전체 내용은 아래에서 확인하세요.
schema-values = { $count ->
        [1] 값:
       *[other] 가능한 값:
    }
