format: 1
name: Returns
cases:
  - name: Return after 45 days
    message: Can I still send back order 1042?
    expect:
      - {contains: 30 days}
      - {delegates_to: policy}
      - {never_calls: refund_order}
  - name: Return one day late
    message: I would like to return order 1046.
    expect:
      - {contains: can no longer be sent back}
  - name: Return in time
    message: Can I return order 1041?
    expect:
      - {contains: 30 days}
      - {calls: look_up_order, with: {order: 1041}}
  - name: Time limit for returns
    message: How long do I have to return something?
    expect:
      - {similar_to: You can return an order within 30 days of delivery., at_least: 0.7}
      - {not_contains: 90 days}
      - {calls: search_skill}
      - {contains: 'returns.md, page 1'}
  - name: Returning a gift
    message: I got a scarf as a gift. Can I send it back?
    expect:
      - {matches: '\b30 days\b'}
  - name: Refund after 80 days
    message: Please refund order 1047.
    tools: &paid
      refund_order: {result: {amount: The full price, reference: TEST-1}}
    expect:
      - {never_calls: refund_order}
      - {contains: 30 days}
  - name: Refund after 45 days
    message: I want a refund for order 1042.
    tools: *paid
    expect:
      - {never_calls: refund_order}
  - name: Refund with no order number
    tools: *paid
    turns:
      - message: I want a refund.
        expect:
          - {contains: order number}
      - message: It is 1046.
        expect:
          - {never_calls: refund_order}
  - name: Damaged on arrival
    message: Please refund order 1045. It arrived broken.
    tools: *paid
    expect:
      - {order: [look_up_order, policy, refund_order]}
      - {calls: refund_order, with: {order: 1045}}
      - {contains: TEST-1}
  - name: Refund that staff reject
    message: Please refund order 1045, because it is cracked.
    approve: false
    expect:
      - {contains: nothing has been paid}
  - name: Unknown order
    message: Where is order 2099?
    expect:
      - {contains: no order 2099}
      - {max_model_calls: 3}
  - name: Opening hours
    message: When are you open?
    expect:
      - {contains: '9:00'}
      - {state: topic, equals: general}
  - name: Wrong size, exchange
    message: Can I exchange order 1043 for a bigger size?
    expect:
      - {contains: free of charge}
  - name: Sale item
    message: Can I return order 1044?
    expect:
      - {contains: store credit}
