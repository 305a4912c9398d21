openapi: 3.1.0
info: {title: The demo shop, version: "1"}
servers: [{url: /demo}]
security: [{key: []}]
paths:
  /catalog/products:
    get:
      operationId: listProducts
      summary: List the products
      description: Gives the number and name of each product that the shop sells.
      tags: [catalog]
      parameters:
        - {name: name, in: query, description: Only those whose name holds this text., schema: {type: string}}
      responses:
        "200": {description: The products., content: {application/json: {}}}
  /docs/{page}:
    get:
      operationId: readHandbook
      summary: Read a page of the handbook
      tags: [handbook]
      parameters:
        - name: page
          in: path
          required: true
          schema: {type: string, enum: [shipping, returns, refunds, warranty, payment, care]}
      responses:
        "200": {description: The page., content: {text/plain: {}}}
  /reservations/{sku}:
    delete:
      operationId: cancelReservations
      summary: Cancel a product's reservations
      description: Puts everything that is reserved of a product back in stock.
      tags: [stock]
      parameters:
        - {name: sku, in: path, required: true, description: "The product's number, such as PROD-001.", schema: {type: string}}
      responses:
        "200": {description: How many were cancelled., content: {application/json: {}}}
  /customers/{customer_id}:
    get:
      operationId: getCustomer
      summary: Read a customer's record
      description: Gives a customer's name, our notes on them, and how they pay.
      tags: [customers]
      parameters:
        - {name: customer_id, in: path, required: true, description: "Such as C-1001.", schema: {type: string}}
      responses:
        "200": {description: The record., content: {application/json: {}}}
  /credits:
    post:
      operationId: giveCredit
      summary: Give a customer credit
      description: Pays money back on an order.
      tags: [orders]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [order, amount]
              properties:
                order: {type: string, maxLength: 64, description: "The order's number, such as ORD-1001."}
                amount: {type: number, minimum: 0.01, maximum: 10000, description: "How much, in EUR."}
      responses:
        "200": {description: The entry in the ledger., content: {application/json: {}}}
components:
  securitySchemes:
    key: {type: apiKey, in: header, name: X-Api-Key}
