# What scripted/support-desk answers. Each agent follows the first of its rules that applies.
speed: 3  # An eval runs dozens of sessions, and nobody watches each.
tour:
  - &late Can I still send back order 1042?
  - &broken Please refund order 1045. It arrived broken.
  - true
agents:
  support:
    suggestions: &suggestions [*late, *broken, 'When are you open?']
    rules: []

  sorter:
    rules:
      - hear: '\border\b|return|refund|exchange|send .*back|\b\d{4}\b'
        say: order
      - say: general

  reception:
    suggestions: *suggestions
    rules:
      - hear: '\b(open|opening|hours|close)\b'
        say: We are open from 9:00 to 18:00, Monday to Saturday.
      - hear: '\b(deliver|ship)\b'
        say: We deliver within the United Kingdom only.

  desk:
    suggestions: *suggestions
    rules:
      - hear: '\b(?P<order>[1-9]\d{3})\b'
        call: look_up_order
        arguments: {order: '{order}'}
      - hear: '\brefund\b'
        say: I can look into that. What is the order number?
      - hear: '(?P<question>.*(return|exchange|send .*back).*)'
        call: policy
        arguments: {request: 'A customer asks: {question}'}

      - after: look_up_order
        error: '.'
        say: 'I could not look that up. {error}'
      - after: look_up_order
        hear: '^(?P<question>.*(return|refund|exchange|send .*back).*|(it is |order )*\d{4}\W*$)'
        call: policy
        arguments:
          request: >-
            Order {look_up_order.order} was delivered {look_up_order.days_since_delivery} days ago.
            On sale: {look_up_order.on_sale}. The customer asks: {question}
      - after: look_up_order
        say: >-
          Order {look_up_order.order}, your {look_up_order.item}, was delivered
          {look_up_order.days_since_delivery} days ago.

      - after: policy
        hear: 'refund|^(it is |order )*\d{4}\W*$'  # a number alone answers the desk's question
        got: 'can be refunded'
        say: '{policy} I am asking our staff to approve it.'
        call: refunds
        arguments: {request: 'Refund order {look_up_order.order}.'}
      - after: policy
        say: '{policy}'
      - after: refunds
        say: '{refunds}'

  policy:
    rules:
      - &search
        sees: search_skill
        hear: &damaged 'broken|damaged|cracked'
        call: search_skill
        arguments: {skill_name: shop-policies, query: item arrived damaged}
      - <<: *search
        hear: &size 'exchange|size'
        arguments: {skill_name: shop-policies, query: exchange for another size}
      - <<: *search
        hear: &sale 'On sale: true'
        arguments: {skill_name: shop-policies, query: returning a sale item}
      - <<: *search
        hear: '.'
        arguments: {skill_name: shop-policies, query: time limit for a return}

      - &cite
        after: search_skill
        got: '"cite": "(?P<cite>[^"]+)"'  # of the best passage
        hear: *damaged
        say: An item that arrives damaged can be refunded in full, and need not be sent back. {cite}
      - {<<: *cite, hear: *size, say: 'An exchange for another size is free of charge. {cite}'}
      - {<<: *cite, hear: *sale, say: 'A sale item can be returned for store credit only. {cite}'}
      - <<: *cite
        hear: &in_time 'delivered (30|[12]?\d) days ago'
        say: Returns are open for 30 days, so this order can be refunded. {cite}
      - <<: *cite
        hear: &too_late 'delivered \d+ days ago'
        say: Returns end after 30 days, so this order can no longer be sent back. {cite}
      - {<<: *cite, hear: '.', say: 'You can return an order within 30 days of delivery. {cite}'}

      # For a copy of the team that has the rules in its instruction, and no documents.
      - {hear: *damaged, say: 'An item that arrives damaged can be refunded in full, and need not be sent back.'}
      - {hear: *size, say: An exchange for another size is free of charge.}
      - {hear: *sale, say: A sale item can be returned for store credit only.}
      - {hear: *in_time, say: 'Returns are open for 30 days, so this order can be refunded.'}
      - {hear: *too_late, say: 'Returns end after 30 days, so this order can no longer be sent back.'}
      - say: You can return an order within 30 days of delivery.

  refunds:
    rules:
      - hear: '(?P<order>\d{4})'
        call: refund_order
        arguments: {order: '{order}'}
      - after: refund_order
        error: '.'
        say: The refund did not go through, so nothing has been paid.
      - after: refund_order
        say: '{refund_order.amount} is on its way back to you, with the reference {refund_order.reference}.'
