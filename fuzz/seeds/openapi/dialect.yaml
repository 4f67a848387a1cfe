x-webhooks:
  /pet_sold:
    post:
      requestBody:
        content:
          application/json:
            schema:
              properties:
                type: {enum: [pet.sold]}
                price: &price {minimum: 0, exclusiveMinimum: true, nullable: true}
                tax: *price
                pet:
                  oneOf: [{$ref: "#/components/schemas/Cat"}]
                  discriminator: {propertyName: kind, mapping: {cat: Cat}}
components:
  schemas:
    Cat: {properties: {mother: {$ref: "#/components/schemas/Cat", nullable: true}}}
