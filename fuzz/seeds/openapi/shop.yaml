openapi: 3.1.0
webhooks:
  order.paid:
    post:
      summary: &words Paid
      description: *words
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Order"}
            examples: {one: {value: {total: 1.50}}}
components:
  schemas:
    Order: {type: object, properties: {parent: {$ref: "#/components/schemas/Order", title: Parent}}}
