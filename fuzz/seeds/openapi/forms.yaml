openapi: 3.0.3
servers: [{ url: "https://example.com/v1" }]
paths:
  /folders/{id}/files:
    post:
      parameters:
        - { name: mode, in: query, required: true, schema: { enum: [keep, replace] } }
      requestBody:
        content:
          multipart/form-data:
            schema: { $ref: "#/components/schemas/File" }
components:
  schemas:
    File:
      required: [data, parent, size]
      allOf:
        - properties:
            data: { type: string, format: binary }
            size: { type: integer, minimum: 2, maximum: 9 }
            parent: { anyOf: [{ $ref: "#/components/schemas/File" }, { type: "null" }] }
            tags: { type: array, items: { type: string, minLength: 3, pattern: "a+", example: aaa } }
