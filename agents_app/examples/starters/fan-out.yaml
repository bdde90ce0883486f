format: 1
name: Fan-out
description: Three agents look at a question at the same time, and a fourth combines what they say.
root: fan_out
agents:
  - name: fan_out
    kind: sequential
    sub_agents: [views, summariser]
  - name: views
    kind: parallel
    description: Gathers three views at once.
    sub_agents: [benefits, risks, alternatives]
  - name: benefits
    mode: single_turn
    description: Says what speaks for it.
    instruction: List up to three benefits of the idea in the message, with one sentence for each.
  - name: risks
    mode: single_turn
    description: Says what speaks against it.
    instruction: List up to three risks of the idea in the message, with one sentence for each.
  - name: alternatives
    mode: single_turn
    description: Says what could be done instead.
    instruction: List up to three alternatives to the idea in the message, with one sentence for each.
  - name: summariser
    mode: single_turn
    description: Combines the views into one answer.
    instruction: |
      You are sent the benefits, the risks and the alternatives of an idea.
      Weigh them in one short paragraph of plain text, not JSON, and end with your advice.

      The person asked: {session.message}
