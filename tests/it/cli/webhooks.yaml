openapi: 3.1.0
info: {title: Shop, version: "1"}
x-shared: &order
  country: NO
  postcode: 01234
  total: 19.90
webhooks:
  order.paid:
    post:
      summary: Paid
      description: |
        An order was paid.
        주문이 결제되었습니다.
      requestBody:
        $ref: "#/components/requestBodies/Order"
      responses:
        200: {description: Received}
x-webhooks:
  category.moved:
    $ref: "#/components/pathItems/Category~1Moved"
components:
  pathItems:
    Category/Moved:
      summary: A category moved
      post:
        requestBody:
          content:
            application/vnd.shop+json; charset=utf-8:
              schema: {$ref: "#/components/schemas/Category"}
  requestBodies:
    Order:
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Order"}
          examples:
            usual: {$ref: "#/components/examples/Order"}
  examples:
    Order:
      value:
        id: 123456789012345678901234567890123456789012
        paid_on: 2026-03-01
        <<: *order
  schemas:
    Money: {type: number, description: An amount}
    Order:
      type: object
      properties:
        total: {$ref: "#/components/schemas/Money", description: With tax}
        default: {$ref: "#/components/schemas/Money", minimum: 0}
      default: {$ref: "#/not/followed"}
    Category:
      properties:
        parent: {$ref: "#/components/schemas/Category"}
      examples: [{parent: null}]
