format: 1
name: Support desk
description: >-
  A shop's support team, on sample data, that cites its policy documents. It ships with an eval set and a
  second, worse model, so you can see a regression caught and its cause found.
root: support
model: scripted/support-desk
agents:
  - name: support
    title: Support
    kind: sequential
    sub_agents: [sorter, route]
  - name: sorter
    title: Sorter
    mode: single_turn
    description: Sorts each message.
    instruction: |
      Sort the customer's message. Do not answer it. Reply with exactly one of these words:

      order: it is about an order, a delivery, a return, an exchange or a refund.
      general: anything else.
    output_key: topic
  - name: route
    title: Route
    kind: switch
    description: Picks who answers.
    state_key: topic
    cases: {general: reception}
    default: desk
  - name: reception
    title: Reception
    description: Answers general questions about the shop.
    instruction: |
      Answer in one or two friendly sentences. The shop is open from 9:00 to 18:00, Monday to Saturday,
      and delivers within the United Kingdom only. If you do not know something, say so.
  - name: desk
    title: Desk
    description: Helps with orders, returns and refunds.
    instruction: |
      You help a shop's customers with their orders, in two or three friendly sentences.

      - If the customer names an order, look it up first. Never invent anything about an order.
      - Ask policy about every return, exchange or refund, and give it the facts of the order.
        Pass on what it says, with its figures and its citations.
      - Only if the customer asks for a refund and policy allows it, ask refunds to pay it.
      - A refund needs an order number. Ask for it if it is missing.
    tools: [look_up_order]
    sub_agents: [policy, refunds]
  - name: policy
    title: Policy
    mode: single_turn
    description: Says what the shop's rules allow, given the facts of an order.
    instruction: |
      Search the shop's policies, and apply them to the question in one or two sentences.
      Name the rule and its figure.
    skills: [shop-policies]
  - name: refunds
    title: Refunds
    mode: single_turn
    description: Pays the refund for one order, once a member of staff approves.
    instruction: |
      Refund the order with refund_order, and report the amount and the reference.
      If the refund is rejected or fails, say so, and do not try again.
    tools: [refund_order]
tools:
  - name: look_up_order
    kind: python
    idempotent: true
    read_only: true
  - name: refund_order
    kind: python
    require_confirmation: true
