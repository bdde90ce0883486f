format: 1
name: Router
description: One agent sorts each message, and the specialist for that sort answers it.
root: router
agents:
  - name: router
    kind: sequential
    sub_agents: [sorter, route]
  - name: sorter
    mode: single_turn
    description: Sorts a message.
    instruction: |
      Sort the message. Do not answer it. Reply with exactly one of these words, and nothing else:

      billing: it is about a payment, an invoice, a price or a refund.
      technical: something is broken, or the person asks how to use it.
      other: anything else.
    output_key: topic
  - name: route
    kind: switch
    description: Picks who answers.
    state_key: topic
    cases: {billing: billing, technical: technical}
    default: general
  - name: billing
    mode: single_turn
    description: Answers about payments, invoices and refunds.
    instruction: |
      Answer the customer's message about billing, kindly and in a few sentences.
      You cannot see their account, so never invent an amount or a date. Say what they should do next.
  - name: technical
    mode: single_turn
    description: Helps when something does not work.
    instruction: |
      Help the customer with their technical problem.
      Give at most five numbered steps, with the likeliest fix first.
  - name: general
    mode: single_turn
    description: Answers any other message.
    instruction: Answer the message kindly and in a few sentences. If you do not know, say so.
