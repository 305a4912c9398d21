# The terms on which the demo's agent may use the shop's API. It is applied once, to a new demo.
groups:
  finance: {}
toolsets:
  shop_basics:
    description: What anybody may read of the shop.
    tools:
      shop_listProducts: {enabled: true}
      shop_readHandbook: {enabled: true}
agents:
  support:
    toolsets: [shop_basics]
    tools:
      shop_cancelReservations: {enabled: true}
      shop_getCustomer:
        enabled: true
        result: {hide: [ssn, card_number], redact: [card]}
      shop_giveCredit: {enabled: true, approval: never, editable: [body.amount]}
rules:
  large_credits:
    tools: [shop_giveCredit]
    when: inputs.body.amount > 100
    then: review
    reviewer_group: finance
    approvals: 2
    reason: Credits over 100 EUR need two people from finance.
